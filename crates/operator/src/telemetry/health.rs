//! Serves `/healthz`, `/readyz` and `/metrics`.

use std::{
    io,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use tokio::net::TcpListener;

use super::metrics::Metrics;

const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// What keeps this replica from being ready.
#[derive(Default)]
pub(crate) struct Health(Mutex<Troubles>);

struct Troubles {
    view: Option<String>,
    lease: Option<String>,
}

impl Default for Troubles {
    fn default() -> Self {
        Self { view: Some("starting".into()), lease: Some("starting".into()) }
    }
}

impl Health {
    pub(crate) fn set_view(&self, trouble: Option<String>) {
        self.troubles().view = trouble;
    }

    pub(crate) fn set_lease(&self, trouble: Option<String>) {
        self.troubles().lease = trouble;
    }

    /// A watch cannot tell a quiet API server from one that hangs, but the Lease can.
    pub(crate) fn is_ready(&self) -> bool {
        self.readiness().0.is_success()
    }

    fn troubles(&self) -> MutexGuard<'_, Troubles> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn readiness(&self) -> (StatusCode, String) {
        let troubles = self.troubles();
        match troubles.view.as_ref().or(troubles.lease.as_ref()) {
            Some(trouble) => (StatusCode::SERVICE_UNAVAILABLE, format!("{trouble}\n")),
            None => (StatusCode::OK, "ok\n".into()),
        }
    }
}

pub(crate) async fn listen(address: Option<&str>) -> io::Result<TcpListener> {
    let (first, fallback) = match address {
        None => ("127.0.0.1:8080".into(), Some("127.0.0.1:0".into())),
        Some(port) if port.starts_with(':') => {
            (format!("[::]{port}"), Some(format!("0.0.0.0{port}")))
        }
        Some(address) => (address.to_owned(), None),
    };
    let listener = match (TcpListener::bind(&first).await, fallback) {
        (Err(_), Some(fallback)) => TcpListener::bind(fallback).await,
        (result, _) => result,
    };
    listener.map_err(|error| {
        let address = address.unwrap_or(&first);
        io::Error::new(error.kind(), format!("cannot listen on {address}: {error}"))
    })
}

pub(crate) async fn serve(listener: TcpListener, health: Arc<Health>, metrics: Arc<Metrics>) {
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(async move || health.readiness()))
        .route("/metrics", get(async move || ([(CONTENT_TYPE, OPENMETRICS)], metrics.encode())));
    if let Err(error) = axum::serve(listener, routes).await {
        tracing::error!("cannot serve health and metrics: {error}");
    }
}
