//! Shows each watch request of kube's watcher to its follower, before the request is sent.
//!
//! The watcher reconnects by itself, and reports neither that nor the bookmarks that it receives. But
//! each of its requests names the version that it has come to, which is all that a follower needs.

use std::time::Duration;

use http::{Request, Response, Uri};
use kube::{Client, client::Body};
use tokio::sync::{mpsc, oneshot};
use tower::{BoxError, service_fn};

use super::stored::version;
use crate::client::{cluster::attempt_within, failure::Failure};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A streaming list has to fit in one watch.
const STREAMING_LIST_SECONDS: u32 = 600;

/// A watch request that is waiting to be sent.
pub(super) struct WatchRequest {
    /// The watcher has delivered every event up to this resource version.
    pub from: u128,
    /// For how many seconds to watch, or why not to.
    pub answer: oneshot::Sender<Result<u32, Failure>>,
}

/// A client for one watcher, and its watch requests. `plural` names their resource in errors.
pub(super) fn gate(client: &Client, plural: &str) -> (Client, mpsc::Receiver<WatchRequest>) {
    let (sender, receiver) = mpsc::channel(1);
    let (inner, action) = (client.clone(), format!("watch {plural}"));
    let service = service_fn(move |it| send(inner.clone(), action.clone(), sender.clone(), it));
    (Client::new(service, client.default_namespace()), receiver)
}

async fn send(
    client: Client,
    action: String,
    follower: mpsc::Sender<WatchRequest>,
    mut request: Request<Body>,
) -> Result<Response<Body>, BoxError> {
    let uri = request.uri().clone();
    if parameter(&uri, "watch").is_none() {
        return Ok(client.send(request).await?);
    }
    if parameter(&uri, "sendInitialEvents").is_some() {
        // kube asks for any version, which may be older than what has been seen already.
        let latest = with_parameter(&uri, "resourceVersion", "")?;
        *request.uri_mut() = with_parameter(&latest, "timeoutSeconds", STREAMING_LIST_SECONDS)?;
        return Ok(client.send(request).await?);
    }
    let (answer, answered) = oneshot::channel();
    let from = version(parameter(&uri, "resourceVersion").as_deref());
    follower.send(WatchRequest { from, answer }).await.map_err(|_| "nobody follows the watch")?;
    *request.uri_mut() = with_parameter(&uri, "timeoutSeconds", answered.await??)?;
    Ok(attempt_within(CONNECT_TIMEOUT, &action, client.send(request)).await?)
}

fn parameters(uri: &Uri) -> form_urlencoded::Parse<'_> {
    form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
}

fn parameter(uri: &Uri, name: &str) -> Option<String> {
    parameters(uri).find(|(key, _)| key == name).map(|(_, value)| value.into())
}

fn with_parameter(uri: &Uri, name: &str, value: impl ToString) -> Result<Uri, BoxError> {
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(parameters(uri).filter(|(key, _)| key != name))
        .append_pair(name, &value.to_string())
        .finish();
    Ok(format!("{}?{query}", uri.path()).parse()?)
}
