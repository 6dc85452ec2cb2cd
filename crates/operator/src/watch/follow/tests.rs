//! A follower against a scripted API server, in paused time.

use std::{
    collections::VecDeque,
    convert::Infallible,
    future::pending,
    sync::{Arc, Mutex},
};

use axum::body::Body;
use futures::stream;
use http::{Request, Response};
use kubelet_access_engine::Kind;
use serde_json::{Value, json};
use tokio::{sync::mpsc, time::timeout};

use super::*;
use crate::{client::leadership::Leadership, telemetry::metrics::Metrics};

enum Reply {
    /// A response that ends after these lines.
    Ends(Vec<Value>),
    StaysOpen(Vec<Value>),
    Status(u16),
    Hangs,
}
use Reply::*;

fn node(version: u32) -> Value {
    json!({"metadata": {"name": format!("n{version}"), "resourceVersion": version.to_string()}})
}

fn added(version: u32) -> Value {
    // kube needs the type first.
    json!(format!(r#"{{"type": "ADDED", "object": {}}}"#, node(version)))
}

fn bookmark(version: u32) -> Value {
    let annotations = json!({"k8s.io/initial-events-end": "true"});
    let metadata = json!({"resourceVersion": version.to_string(), "annotations": annotations});
    json!({"type": "BOOKMARK", "object": {"apiVersion": "v1", "kind": "Node", "metadata": metadata}})
}

fn list(version: u32) -> Reply {
    Ends(vec![json!({"metadata": {"resourceVersion": version.to_string()}, "items": [node(1)]})])
}

const STREAM: &str = "sendInitialEvents=true resourceVersion= timeoutSeconds=600";
const PAGE: &str = "limit=100";
const LATEST: &str = "limit=1";

/// A list at version 10, and then a watch that fails.
fn broken_watch() -> Vec<(&'static str, Reply)> {
    vec![
        (STREAM, Ends(vec![added(1), bookmark(10)])),
        ("resourceVersion=10 timeoutSeconds=60", Status(503)),
    ]
}

fn relist() -> (&'static str, Reply) {
    (STREAM, StaysOpen(vec![added(2), bookmark(30)]))
}

async fn respond(reply: Reply) -> Result<Response<Body>, Infallible> {
    let lines = |lines: Vec<Value>| {
        let text = |it: Value| it.as_str().map_or(it.to_string(), Into::into) + "\n";
        stream::iter(lines.into_iter().map(text).map(Ok::<_, Infallible>))
    };
    Ok(match reply {
        Ends(all) => Response::new(Body::from_stream(lines(all))),
        StaysOpen(all) => Response::new(Body::from_stream(lines(all).chain(stream::pending()))),
        Status(code) => Response::builder().status(code).body(Body::empty()).unwrap(),
        Hangs => pending().await,
    })
}

/// Each request must have the parameters of its line in the script. Returns the updates, and the second
/// at which each request was made.
async fn follow(script: Vec<(&'static str, Reply)>) -> (String, Vec<u64>) {
    let (start, length) = (Instant::now(), script.len());
    let (script, times) =
        (Arc::new(Mutex::new(VecDeque::from(script))), Arc::new(Mutex::new(Vec::new())));
    let made = times.clone();
    let service = tower::service_fn(move |request: Request<kube::client::Body>| {
        let (expected, reply) = script.lock().unwrap().pop_front().expect("one request too many");
        let query = request.uri().query().unwrap();
        assert!(expected.split(' ').all(|it| query.split('&').any(|pair| pair == it)), "{query}");
        made.lock().unwrap().push(start.elapsed().as_secs());
        respond(reply)
    });
    let cluster = Cluster {
        client: kube::Client::new(service, "default"),
        identity: String::new(),
        leadership: Leadership::default(),
        term: None,
        metrics: Arc::new(Metrics::new(false)),
    };
    let (sender, mut receiver) = mpsc::channel(100);
    let follower = Follower::new(cluster, Watched::Input(Kind::Node), sender, PodRequests(None));
    let script_is_over = async {
        while times.lock().unwrap().len() < length {
            sleep(Duration::from_secs(1)).await;
        }
        sleep(Duration::from_secs(2)).await;
    };
    tokio::select! {
        () = follower.run() => {}
        over = timeout(Duration::from_secs(900), script_is_over) => over.expect("requests are missing"),
    }
    let words = std::iter::from_fn(|| receiver.try_recv().ok()).map(|(_, update)| match update {
        Update::Listing => "listing".into(),
        Update::Listed => "listed".into(),
        Update::CaughtUp => "current".into(),
        Update::Failed(_) => "stale".into(),
        Update::Input(Ok(object)) => object.key().name.clone(),
        _ => "?".to_owned(),
    });
    (words.collect::<Vec<_>>().join(" "), times.lock().unwrap().clone())
}

async fn after_a_failure(rest: Vec<(&'static str, Reply)>) -> String {
    let (updates, _) = follow(broken_watch().into_iter().chain(rest).collect()).await;
    updates.strip_prefix("listing n1 listed stale ").unwrap().into()
}

#[tokio::test(start_paused = true)]
async fn a_resumed_watch_is_current_only_once_it_has_reached_the_latest_version() {
    let by_an_event = vec![
        (LATEST, list(20)),
        ("resourceVersion=10 timeoutSeconds=3", StaysOpen(vec![added(15), added(21), added(22)])),
    ];
    assert_eq!(after_a_failure(by_an_event).await, "n15 n21 current n22");
    let by_a_bookmark = vec![
        (LATEST, Status(503)),
        (LATEST, list(20)),
        ("resourceVersion=10 timeoutSeconds=3", Ends(vec![added(15)])),
        ("resourceVersion=15 timeoutSeconds=3", Ends(vec![added(16), bookmark(20)])),
        ("resourceVersion=20 timeoutSeconds=60", StaysOpen(vec![added(21)])),
    ];
    assert_eq!(after_a_failure(by_a_bookmark).await, "stale n15 n16 current n21");
}

#[tokio::test(start_paused = true)]
async fn everything_is_listed_again_where_resuming_could_miss_an_event() {
    let gone = json!({"type": "ERROR", "object": {"code": 410}});
    let garbled = json!({"type": "MUDDLED"});
    for reply in [
        Status(410),
        Status(404),
        Ends(vec![]),
        StaysOpen(vec![gone]),
        StaysOpen(vec![garbled, added(25)]),
    ] {
        let script = vec![(LATEST, list(20)), ("resourceVersion=10", reply), relist()];
        assert_eq!(after_a_failure(script).await, "stale listing n2 listed");
    }
    let restored_from_a_backup = vec![(LATEST, list(5)), relist()];
    assert_eq!(after_a_failure(restored_from_a_backup).await, "stale listing n2 listed");
    let fails_again =
        vec![(LATEST, list(20)), ("resourceVersion=10", Status(500)), (LATEST, list(20)), relist()];
    assert_eq!(after_a_failure(fails_again).await, "stale stale listing n2 listed");
}

#[tokio::test(start_paused = true)]
async fn pages_take_the_place_of_a_streaming_list_that_is_refused_or_never_ends() {
    for (reply, before) in [(Status(422), ""), (StaysOpen(vec![added(2)]), "listing n2 ")] {
        let script =
            vec![(STREAM, reply), (PAGE, list(10)), ("resourceVersion=10", StaysOpen(vec![]))];
        assert_eq!(follow(script).await.0, format!("{before}listing n1 listed"));
    }
    let cut_off =
        vec![(STREAM, Ends(vec![])), relist(), (PAGE, list(10)), ("watch=true", StaysOpen(vec![]))];
    assert_eq!(follow(cut_off).await.0, "listing listing n1 listed");
}

#[tokio::test(start_paused = true)]
async fn a_request_that_hangs_makes_the_view_stale() {
    let (updates, seconds) = follow(vec![(STREAM, Hangs), relist()]).await;
    assert_eq!((&*updates, seconds[1]), ("stale listing n2 listed", 60));
    let script = vec![(STREAM, Ends(vec![bookmark(10)])), ("watch=true", Hangs), (LATEST, Hangs)];
    assert_eq!(follow(script).await, ("listing listed stale".into(), vec![0, 0, 10]));
}

#[tokio::test(start_paused = true)]
async fn failures_are_retried_ever_more_slowly_and_ended_watches_once_a_second() {
    let refusals = (0..12).map(|_| (STREAM, Status(429))).chain([relist()]);
    let (_, seconds) = follow(refusals.collect()).await;
    assert!(seconds[3] <= 1 && (22..=31).contains(&(seconds[12] - seconds[11])), "{seconds:?}");

    let mut script = vec![(STREAM, Ends(vec![bookmark(10)]))];
    script.extend([Ends(vec![]), Ends(vec![]), StaysOpen(vec![])].map(|it| ("watch=true", it)));
    assert_eq!(follow(script).await, ("listing listed".into(), vec![0, 0, 1, 2]));
}
