//! The operator's audit endpoint, as its senders see it.

use std::{
    error::Error as StdError,
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use http::{
    HeaderValue, Request, StatusCode, Uri,
    header::{AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER},
};
use kube::{Client, Config};
use rustls::CertificateError;
use tokio::time::{sleep, timeout};

use crate::outcome::{self, Error};

const TIMEOUT: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
#[command(next_help_heading = "Receiver")]
#[group(id = "receiver")]
pub(crate) struct Args {
    /// The https URL at which the operator receives audit events
    #[arg(long, value_parser = https_url)]
    url: Uri,

    /// A file that holds the bearer token. It is read again for each request
    #[arg(long, value_name = "FILE")]
    token_file: PathBuf,

    /// The certificates to trust, in PEM, in place of the system's
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,

    /// The name that the receiver's certificate bears, if it is not the URL's host
    #[arg(long, value_name = "NAME")]
    tls_server_name: Option<String>,

    /// How often to send a batch again after a 429, a 5xx or a failed connection
    #[arg(long, value_name = "COUNT", default_value_t = 6)]
    retries: u8,
}

fn https_url(text: &str) -> Result<Uri, String> {
    let url: Uri = text.parse().map_err(|error| format!("{error}"))?;
    match url.scheme_str() {
        Some("https") => Ok(url),
        _ => Err("it must begin with https://, or the token would travel in the clear".into()),
    }
}

pub(super) struct Receiver {
    client: Client,
    args: Args,
}

impl Receiver {
    pub(super) fn new(args: Args) -> Result<Self, Error> {
        // With an idle pipe, the first request may be hours away.
        authorization(&args.token_file)?;
        let mut origin = args.url.clone().into_parts();
        origin.path_and_query = Some("/".parse()?);
        let mut config = Config::new(Uri::from_parts(origin)?);
        config.root_cert = args.ca.as_deref().map(certificates).transpose()?;
        config.tls_server_name = args.tls_server_name.clone();
        config.default_retry = false;
        let client =
            Client::try_from(config).map_err(|error| format!("cannot set up TLS: {error}"))?;
        Ok(Self { client, args })
    }

    /// Sending a batch twice does no harm, so a request whose fate is unknown is repeated too.
    pub(super) async fn post(&self, events: &[String]) -> Result<(), Error> {
        let items = events.join(",");
        let body =
            format!(r#"{{"kind":"EventList","apiVersion":"audit.k8s.io/v1","items":[{items}]}}"#);
        let (mut retries, mut backoff) = (self.args.retries, FIRST_PAUSE);
        loop {
            let request =
                Request::post(self.args.url.path_and_query().map_or("/", |it| it.as_str()))
                    .header(CONTENT_TYPE, "application/json")
                    .header(AUTHORIZATION, authorization(&self.args.token_file)?)
                    .body(body.clone().into_bytes().into())?;
            let (cause, asked_pause) = match timeout(TIMEOUT, self.client.send(request)).await {
                Ok(Ok(response)) if response.status().is_success() => return Ok(()),
                Ok(Ok(response)) => {
                    let status = response.status();
                    let cause = format!("the receiver answered {status}");
                    if status != StatusCode::TOO_MANY_REQUESTS && !status.is_server_error() {
                        return Err(cause.into());
                    }
                    let seconds = response.headers().get(RETRY_AFTER);
                    (cause, seconds.and_then(|it| it.to_str().ok()?.parse().ok()))
                }
                Ok(Err(error)) => match root(&error).downcast_ref() {
                    Some(rustls::Error::InvalidCertificate(flaw)) => {
                        return Err(distrust(flaw).into());
                    }
                    _ => (format!("cannot reach the receiver: {}", root(&error)), None),
                },
                Err(_) => (format!("the receiver did not answer in {TIMEOUT:?}"), None),
            };
            let Some(left) = retries.checked_sub(1) else { return Err(cause.into()) };
            let pause = asked_pause.map_or(backoff, Duration::from_secs).min(LONGEST_PAUSE);
            outcome::warn(format_args!("{cause}; trying again in {pause:?}"));
            sleep(pause).await;
            (retries, backoff) = (left, backoff.saturating_mul(2));
        }
    }
}

fn authorization(path: &Path) -> Result<HeaderValue, String> {
    let file = path.display();
    let text = fs::read_to_string(path).map_err(|error| format!("{file}: {error}"))?;
    let token = Some(text.trim()).filter(|token| !token.is_empty());
    let header = token.and_then(|token| HeaderValue::try_from(format!("Bearer {token}")).ok());
    let mut header = header.ok_or_else(|| format!("{file}: must hold a token, on one line"))?;
    header.set_sensitive(true);
    Ok(header)
}

fn certificates(path: &Path) -> Result<Vec<Vec<u8>>, String> {
    let file = path.display();
    let text = fs::read(path).map_err(|error| format!("{file}: {error}"))?;
    let blocks = pem::parse_many(text).map_err(|error| format!("{file}: {error}"))?.into_iter();
    let certificates: Vec<_> =
        blocks.filter(|it| it.tag() == "CERTIFICATE").map(pem::Pem::into_contents).collect();
    if certificates.is_empty() {
        return Err(format!("{file}: holds no certificate in PEM"));
    }
    Ok(certificates)
}

fn distrust(flaw: &CertificateError) -> String {
    let is_a_ca = matches!(flaw, CertificateError::Other(other)
        if matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity)));
    let cure = match is_a_ca {
        true => "Its certificate is marked as a CA. Give it one that is not, signed by that CA",
        false => "Check --ca and --tls-server-name",
    };
    format!("cannot trust the receiver: invalid peer certificate: {flaw}. {cure}.")
}

/// The outer errors say no more than "client error".
fn root<'a>(error: &'a (dyn StdError + 'static)) -> &'a (dyn StdError + 'static) {
    // The source of an `io::Error` skips the error that it wraps.
    match error.downcast_ref().and_then(io::Error::get_ref) {
        Some(wrapped) => root(wrapped),
        None => error.source().map_or(error, root),
    }
}
