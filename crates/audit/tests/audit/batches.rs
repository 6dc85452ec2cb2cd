use kubelet_access_audit::{
    Batch, InvalidEventList, Item, MAX_EVENT_BYTES, Observer, Usage, parse_event_list,
};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::support::*;

fn body(items: &[Value]) -> Value {
    json!({"kind": "EventList", "apiVersion": "audit.k8s.io/v1", "metadata": {"items": [1]}, "items": items})
}

fn receive(body: &[u8], chunk_bytes: usize) -> (Vec<Item>, Result<(), InvalidEventList>) {
    let (mut batch, mut items) = (Batch::default(), Vec::new());
    for mut chunk in body.chunks(chunk_bytes) {
        loop {
            match batch.next(&mut chunk) {
                Ok(Some(item)) => items.push(item),
                Ok(None) => break,
                Err(error) => return (items, Err(error)),
            }
        }
    }
    (items, batch.finish())
}

fn items_of(events: &[Value]) -> Vec<Item> {
    let (items, end) = receive(body(events).to_string().as_bytes(), 16 << 10);
    end.unwrap();
    items
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_stream_gives_what_the_whole_body_does_wherever_it_is_cut(
        noise in prop::collection::vec(r#"[\]\[{}",:\\ aé]{0,12}|"items":\["#, 0..5),
        chunk_bytes in 1usize..90,
        is_indented: bool,
    ) {
        let events: Vec<_> = (noise.iter())
            .map(|text| with(proxied(1, "/exec/a/b/c", true), "requestObject", json!({text: [text, {}]})))
            .collect();
        let body = body(&events);
        let text = if is_indented { format!("{body:#}") } else { body.to_string() };
        let (items, end) = receive(text.as_bytes(), chunk_bytes);
        let whole = parse_event_list(text.as_bytes()).unwrap().events;
        prop_assert!(end.is_ok() && whole.len() == noise.len());
        prop_assert_eq!(items, Vec::from_iter(whole.into_iter().map(Item::Event)));
    }
}

#[test]
fn a_body_that_is_cut_off_anywhere_is_never_taken_for_whole() {
    let text = body(&[proxied(1, "/exec/a/b/c", true), unrelated(2)]).to_string();
    assert!((0..text.len()).all(|end| receive(&text.as_bytes()[..end], 7).1.is_err()));
    let other = receive(text.replace("EventList", "PodList").as_bytes(), 7).1;
    assert!(matches!(other, Err(InvalidEventList::OtherKind)));
    assert!(matches!(receive(&vec![b' '; 2 << 20], 4096).1, Err(InvalidEventList::TooLarge)));
}

#[test]
fn a_bad_item_is_named_and_costs_no_other() {
    let exec = proxied(1, "/exec/a/b/c", true);
    let huge = with(unrelated(1), "requestObject", "x".repeat(MAX_EVENT_BYTES));
    let mut truncated = with(review(1, "proxy", true), "responseObject", Value::Null);
    truncated["annotations"] = json!({"audit.k8s.io/truncated": "true"});
    let harmless = with(unrelated(1), "annotations", truncated["annotations"].clone());
    let items = items_of(&[huge, json!(7), truncated, harmless, exec]);
    use Item::{Event, Oversized, Unreadable};
    assert!(
        matches!(items[..], [Oversized, Unreadable, Oversized, Event(_), Event(_)]),
        "{items:?}"
    );
}

#[test]
fn what_is_kept_of_an_event_is_small_and_still_shows_the_exec() {
    let long = "x".repeat(100_000);
    let groups: Vec<_> = (0..100_000).map(|index| format!("g{index}")).collect();
    let padded = format!("{}/exec/a/b/c?{long}", "/a/..".repeat(50_000));
    let user = json!({"username": long, "groups": groups, "extra": {&long: groups}});
    let through_api = with(with(proxied(1, &padded, true), "user", user), "auditID", &*long);
    let direct = with(review(1, "proxy", true), "requestObject.spec.groups", json!(groups));
    let (mut observer, mut usage) = (Observer::new(&[]), Usage::default());
    let calls = items_of(&[through_api, direct]).into_iter().map(|item| match item {
        Item::Event(event) => observer.observe(event, &mut usage).unwrap(),
        other => panic!("{other:?}"),
    });
    let calls: Vec<_> = calls.collect();
    assert_eq!(calls[0].path.as_deref(), Some("/exec/a/b/c"));
    assert!(
        calls.iter().all(|call| format!("{call:?}").len() < 64 << 10 && call.groups.len() > 2000)
    );
    assert!(usage.callers()[&agent()].has_other_groups && usage.overflow().is_some());
}

#[test]
fn silence_before_a_loss_proves_nothing_and_after_it_does() {
    let (mut observer, mut usage) = (Observer::new(&[]), Usage::default());
    let events = [review(0, "stats", true), review(100, "stats", true)];
    for event in read(lines(&events).as_bytes()).0 {
        observer.observe(event, &mut usage);
    }
    let mut stored = Usage::default();
    stored.mark_lost(at(50));
    usage.merge(&serde_json::from_value(json!(stored)).unwrap());
    let needs_proxy = |since| usage.needs(&agent(), since).needs_proxy;
    assert_eq!([None, Some(at(49)), Some(at(50))].map(needs_proxy), [None, None, Some(false)]);
}
