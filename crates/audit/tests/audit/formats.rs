use std::io::{self, Read, Write};

use flate2::{Compression, write::GzEncoder};
use kubelet_access_audit::{MAX_RECORD_BYTES, Observer, Reader, Skipped, Usage, parse_event_list};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::*;

pub(crate) fn sample() -> Vec<Value> {
    vec![unrelated(0), review(1, "pods", true), proxied(2, "/exec/a/b/c?command=é", false)]
}

/// Gives out its bytes a few at a time, as a pipe may.
struct Trickle<'a>(&'a [u8], usize);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = buffer.len().min(self.1);
        self.0.read(&mut buffer[..length])
    }
}

pub(crate) fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

#[track_caller]
pub(crate) fn assert_reads_as_sample(bytes: impl AsRef<[u8]>) {
    let (bytes, expected) = (bytes.as_ref(), read(lines(&sample()).as_bytes()));
    assert_eq!(expected.0.len(), 3);
    assert_eq!(read(bytes), expected, "{}", String::from_utf8_lossy(bytes));
    assert_eq!(read(Trickle(bytes, 1)), expected, "{}", String::from_utf8_lossy(bytes));
}

fn aks_row(event: &Value, cell: fn(&Value) -> Value) -> Value {
    json!({"AuditId": event["auditID"], "Stage": event["stage"], "Verb": event["verb"],
        "RequestUri": event["requestURI"], "RequestReceivedTime": event["requestReceivedTimestamp"],
        "User": cell(&event["user"]), "ImpersonatedUser": cell(&Value::Null),
        "ObjectRef": cell(&event["objectRef"]), "Annotations": cell(&event["annotations"]),
        "RequestObject": cell(&event["requestObject"]), "ResponseObject": cell(&event["responseObject"]),
        "Type": "AKSAudit"})
}

#[test]
fn every_envelope_reads_alike_compact_or_indented() {
    let each = |wrap: fn(&Value) -> Value| sample().iter().map(wrap).collect::<Value>();
    let cloudwatch = each(|event| json!({"timestamp": 1, "message": event.to_string()}));
    let azure =
        each(|event| json!({"category": "kube-audit", "properties": {"log": event.to_string()}}));
    let as_az_prints =
        |cell: &Value| json!(if cell.is_null() { "None".into() } else { cell.to_string() });
    for export in [
        json!(sample()),
        json!({"apiVersion": "audit.k8s.io/v1", "kind": "EventList", "items": sample(), "metadata": {}}),
        json!({"events": cloudwatch, "nextToken": "a\"}", "searchedLogStreams": [{"a": 1}], "z": -10.5}),
        json!({"a": 12.5, "logEvents": cloudwatch, "messageType": "DATA_MESSAGE"}),
        json!({"records": azure}),
        each(|event| json!({"Category": "kube-audit", "log_s": event.to_string()})),
        each(|event| aks_row(event, Value::clone)),
        sample().iter().map(|event| aks_row(event, as_az_prints)).collect(),
    ] {
        assert_reads_as_sample(export.to_string());
        assert_reads_as_sample(format!("{export:#}\n").replace('\n', "\r\n"));
    }
}

#[test]
fn lines_may_have_a_time_before_them_or_be_in_utf_16() {
    let log = lines(&sample());
    let prefixed = |line| format!("2027-03-01T00:00:00.000Z kube-apiserver-audit-0a {line}\n");
    assert_reads_as_sample(log.lines().map(prefixed).collect::<String>());
    let marked = format!("\u{feff}{log}");
    assert_reads_as_sample(marked.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_reads_as_sample(marked);
}

#[test]
fn lines_in_the_api_servers_own_form_read_as_any_others() {
    let nested = json!({"requestReceivedTimestamp": at(99)});
    let mut events = [sample(), sample()].concat();
    events.push(with(unrelated(3), "requestObject", nested));
    events.push(with(unrelated(4), "requestReceivedTimestamp", "2027-03-01T01:00:04+0100"));
    let native = |event: &Value| {
        let mut rest = event.as_object().unwrap().clone();
        rest.retain(|key, _| key != "kind" && key != "apiVersion");
        format!(
            r#"{{"kind":"Event","apiVersion":"audit.k8s.io/v1",{}"#,
            &json!(rest).to_string()[1..]
        )
    };
    let records: Vec<_> = events.iter().map(native).collect();
    let expected = read(lines(&events).as_bytes());
    assert_eq!((expected.0[6].time(), expected.0[7].time()), (at(3), at(4)));
    for separator in ["\n", "\r\n", ",\n", ""] {
        assert_eq!(read(format!("\n{}\n", records.join(separator)).as_bytes()), expected);
    }
}

#[test]
fn gzip_is_read_to_its_last_member_and_fails_if_cut_short() {
    let members: Vec<u8> = sample().iter().flat_map(|event| gzip(event.to_string())).collect();
    assert_reads_as_sample(&members);
    let results: Vec<_> = Reader::new(&members[..members.len() - 40]).unwrap().collect();
    assert_eq!(results.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, true, false]);
}

#[test]
fn gke_entries_show_both_routes() {
    let entry = |method: &str, name: &str, user: &str| {
        json!({"insertId": "a", "timestamp": at(0), "protoPayload": {
            "methodName": method, "resourceName": name, "authenticationInfo": {"principalEmail": user},
            "authorizationInfo": [{"granted": true}],
            "request": review(0, "stats", true)["requestObject"], "response": {"status": {}}}})
    };
    let scrape = entry("io.k8s.core.v1.nodes.proxy.get", "core/v1/nodes/n1/proxy/metrics", AGENT);
    let (calls, _) = observe(&[
        entry("io.k8s.core.v1.pods.list", "core/v1/pods", AGENT),
        scrape.clone(),
        with(scrape, "protoPayload.authorizationInfo", json!([{}])),
        entry("io.k8s.authorization.v1.subjectaccessreviews.create", "", "system:node:n1"),
    ]);
    let calls: Vec<_> =
        calls.iter().map(|it| (it.subject.clone(), it.path.as_deref(), it.allowed)).collect();
    let path = Some("/metrics");
    assert_eq!(calls, [(agent(), path, true), (agent(), path, false), (agent(), None, false)]);
}

#[test]
fn a_line_torn_anywhere_costs_only_that_line() {
    let whole = review(0, "pods", true).to_string();
    for cut in 1..whole.len() {
        let (events, skipped) =
            read(format!("{whole}\n{}\n{whole}\n{whole}", &whole[..cut]).as_bytes());
        assert_eq!(
            (events.len(), skipped.unreadable, skipped.first_line),
            (3, 1, Some(2)),
            "{cut}"
        );
    }
}

#[test]
fn foreign_records_and_an_unclosed_envelope_are_counted() {
    let log = format!("hello\n{{\"message\": \"hi\"}}\n404\n{{\"items\": [{},", unrelated(0));
    let (events, skipped) = read(log.as_bytes());
    assert_eq!((events.len(), skipped.unreadable), (1, 4));
}

#[test]
fn an_oversized_record_is_skipped_with_all_that_it_holds_but_an_envelope_is_not() {
    let body = json!(["}".repeat(MAX_RECORD_BYTES), review(0, "proxy", true)]);
    let list = json!({"items": [with(unrelated(0), "requestObject", body), unrelated(1)]});
    for text in [list.to_string(), format!("{list:#}")] {
        let (events, Skipped { unreadable, oversized, .. }) = read(text.as_bytes());
        assert_eq!((events.len(), events[0].time(), unreadable, oversized), (1, at(1), 0, 1));
    }
}

#[test]
fn a_webhook_body_must_be_an_event_list_and_errors_do_not_quote_it() {
    let items = json!([review(0, "pods", true), 7]);
    let body = json!({"kind": "EventList", "apiVersion": "audit.k8s.io/v1", "items": items});
    let mut list = parse_event_list(body.to_string().as_bytes()).unwrap();
    assert_eq!((list.events.len(), list.unreadable), (1, 1));
    let call = Observer::new(&[]).observe(list.events.remove(0), &mut Usage::default());
    assert_eq!(call.unwrap().subject, agent());
    for field in ["kind", "apiVersion", "items"] {
        let error = parse_event_list(with(body.clone(), field, "secret").to_string().as_bytes());
        assert!(!error.unwrap_err().to_string().contains("secret"));
    }
}

proptest! {
    #[test]
    fn damage_never_yields_more_events_than_there_were(
        damage in prop::collection::vec((any::<prop::sample::Index>(), "[\\[\\]{}\",:\n\\\\0-9é]{0,3}"), 0..6),
        chunk in 1..400usize,
    ) {
        let mut bytes = format!("{:#}", json!({"items": sample()})).into_bytes();
        for (place, text) in damage {
            let place = place.index(bytes.len());
            bytes.splice(place..=place, text.bytes());
        }
        prop_assert!(read(Trickle(&bytes, chunk)).0.len() <= 3);
    }
}

#[test]
fn what_never_closes_is_refused_and_not_read_over_and_over() {
    for opening in [r#"{"items":["#, "{\"a\":1,\"items\":[\n", "{\"a\":[\n", "[{\"value\":\n"] {
        let log = lines(&[unrelated(0)]) + &opening.repeat(40_000);
        let read: Vec<_> = Reader::new(log.as_bytes()).unwrap().collect();
        let [Ok(_), Err(error)] = &read[..] else { panic!("{opening}: {read:?}") };
        assert!(error.to_string().contains("never close"), "{error}");
    }
}

#[test]
fn a_torn_record_is_counted_though_the_next_follows_on_its_line() {
    let native = |event: Value| {
        format!(r#"{{"kind":"Event","apiVersion":"audit.k8s.io/v1",{}"#, &event.to_string()[1..])
    };
    let (exec, next) = (native(proxied(0, "/exec/a/b/c", true)), native(unrelated(1)));
    for cut in 1..exec.len() {
        assert!(read(format!("{}{next}\n", &exec[..cut]).as_bytes()).1.unreadable > 0, "{cut}");
    }
}
