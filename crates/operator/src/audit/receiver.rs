//! Takes the API server's audit webhook, over TLS and from senders that know the token.

use std::{
    collections::VecDeque,
    io,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use axum::{
    Router,
    extract::{Request, State},
    http::{StatusCode, header::AUTHORIZATION},
    routing::post,
};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use subtle::ConstantTimeEq;
use tokio::{
    net::{TcpListener, TcpStream},
    task::{AbortHandle, JoinSet},
    time::{sleep, timeout},
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::ring,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};

use super::intake::{Intake, Refusal};
use crate::telemetry::metrics::Metrics;

const MOST_CONNECTIONS: usize = 256;
const LEAST_TOKEN_BYTES: usize = 16;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
/// Also how long a connection may idle. Batches come every 30 seconds.
const HEADER_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct Receiver {
    /// A folder with `tls.crt`, `tls.key` and `token`. They are read at each use, so they can rotate.
    credentials: PathBuf,
    intake: Intake,
    metrics: Arc<Metrics>,
}

/// Whether a connection has brought the token.
#[derive(Clone, Default)]
struct Trust(Arc<AtomicBool>);

fn unusable(file: &Path, cause: impl ToString) -> io::Error {
    io::Error::other(format!("cannot use {}: {}", file.display(), cause.to_string()))
}

impl Receiver {
    pub(crate) fn new(
        credentials: &Path,
        intake: Intake,
        metrics: Arc<Metrics>,
    ) -> io::Result<Self> {
        let receiver = Self { credentials: credentials.into(), intake, metrics };
        receiver.acceptor().and(receiver.token()).map(|_| receiver)
    }

    fn acceptor(&self) -> io::Result<TlsAcceptor> {
        let [chain_file, key_file] = ["tls.crt", "tls.key"].map(|name| self.credentials.join(name));
        let chain = CertificateDer::pem_file_iter(&chain_file).and_then(Iterator::collect);
        let chain = chain.map_err(|error| unusable(&chain_file, error))?;
        let key =
            PrivateKeyDer::from_pem_file(&key_file).map_err(|error| unusable(&key_file, error))?;
        #[allow(deprecated, reason = "ring is the provider that the kube client is built with")]
        let config = ServerConfig::builder_with_provider(ring::default_provider().into())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
        Ok(Arc::new(config.map_err(|error| unusable(&chain_file, error))?).into())
    }

    fn token(&self) -> io::Result<String> {
        let file = self.credentials.join("token");
        let token = std::fs::read_to_string(&file).map_err(|error| unusable(&file, error))?;
        match token.trim() {
            token if token.len() >= LEAST_TOKEN_BYTES => Ok(token.into()),
            _ => Err(unusable(
                &file,
                format!("a token needs {LEAST_TOKEN_BYTES} characters or more"),
            )),
        }
    }

    pub(crate) async fn serve(self, listener: TcpListener) {
        let receiver = Arc::new(self);
        let mut tasks = JoinSet::new();
        let mut connections = VecDeque::<(AbortHandle, Trust)>::new();
        loop {
            while tasks.try_join_next().is_some() {}
            connections.retain(|(task, _)| !task.is_finished());
            if connections.len() >= MOST_CONNECTIONS {
                // Anyone can connect, and must not keep the API server out by that.
                let stranger = connections.iter().find(|(_, it)| !it.0.load(Ordering::Relaxed));
                stranger.inspect(|(task, _)| task.abort());
                tasks.join_next().await;
                continue;
            }
            let accepted =
                listener.accept().await.and_then(|(stream, _)| Ok((stream, receiver.acceptor()?)));
            match accepted {
                Ok((stream, acceptor)) => {
                    let trust = Trust::default();
                    let routes = Router::new().fallback(post(handle));
                    let routes = routes.with_state((receiver.clone(), trust.clone()));
                    connections.push_back((tasks.spawn(converse(stream, acceptor, routes)), trust));
                }
                Err(error) => {
                    tracing::error!("the audit receiver {error}");
                    sleep(Duration::from_secs(1)).await;
                }
            }
        }
    }

    async fn receive(&self, request: Request, trust: &Trust) -> Result<(), Refusal> {
        let token = self.token().map_err(|error| {
            tracing::error!("the audit receiver {error}");
            (StatusCode::SERVICE_UNAVAILABLE, "the receiver cannot read its token".into())
        })?;
        let offered =
            request.headers().get(AUTHORIZATION).map(|it| it.as_bytes()).unwrap_or_default();
        if !bool::from(offered.ct_eq(format!("Bearer {token}").as_bytes())) {
            return Err((StatusCode::UNAUTHORIZED, "the bearer token is missing or wrong".into()));
        }
        trust.0.store(true, Ordering::Relaxed);
        self.intake.take(request.into_body()).await
    }
}

async fn converse(stream: TcpStream, acceptor: TlsAcceptor, routes: Router) {
    let Ok(Ok(stream)) = timeout(HANDSHAKE_TIMEOUT, acceptor.accept(stream)).await else { return };
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT).max_buf_size(64 << 10);
    // A sender that hangs up tries again by itself.
    _ = builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)).await;
}

async fn handle(
    State((receiver, trust)): State<(Arc<Receiver>, Trust)>,
    request: Request,
) -> (StatusCode, String) {
    let answer =
        receiver.receive(request, &trust).await.err().unwrap_or((StatusCode::OK, "{}".into()));
    receiver.metrics.count_audit_request(answer.0.as_u16());
    answer
}
