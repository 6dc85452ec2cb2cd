//! `run`: the operator.

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
};

use clap::ValueEnum;
use kubelet_access_operator::Settings;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

use crate::{
    connect::{Target, block_on},
    escape::Escaping,
    outcome::{Error, Outcome},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to serve /metrics, /healthz and /readyz, as HOST:PORT or :PORT
    /// [default: 127.0.0.1:8080, or any free port if that is taken]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<String>,

    /// Name roles in /metrics, so that alerts can. Set it only if nobody but Prometheus can reach the port
    #[arg(long)]
    name_roles_in_metrics: bool,

    /// The most roles to narrow in any one minute
    #[arg(long, value_name = "N", default_value_t = Settings::default().narrowings_per_minute)]
    narrowings_per_minute: usize,

    /// Receive audit events, with the tls.crt, tls.key and token in this folder
    #[arg(long, value_name = "DIR")]
    audit_credentials: Option<PathBuf>,

    /// Where to receive audit events
    #[arg(long, value_name = "ADDRESS", requires = "audit_credentials", default_value_t = Settings::default().audit_listen)]
    audit_listen: String,

    /// A further name under which the API server calls kubelets. May be repeated
    #[arg(long, value_name = "NAME")]
    api_server_user: Vec<String>,

    /// How to write the log
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,

    /// The least level to log: error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,

    #[command(flatten)]
    target: Target,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

pub(crate) fn main(args: Args) -> Result<Outcome, Error> {
    start_logging(args.log_format, args.log_level);
    let settings = Settings {
        listen: args.listen,
        names_roles_in_metrics: args.name_roles_in_metrics,
        narrowings_per_minute: args.narrowings_per_minute,
        audit_credentials: args.audit_credentials,
        audit_listen: args.audit_listen,
        api_server_users: args.api_server_user,
    };
    block_on(async {
        let shutdown = shutdown_signal()?;
        kubelet_access_operator::run(args.target.client_without_retries()?, settings, shutdown)
            .await?;
        Ok(Outcome::Clean)
    })
}

fn start_logging(format: LogFormat, level: LevelFilter) {
    let layer = fmt::layer().with_writer(io::stderr).with_target(false);
    let layer = match format {
        LogFormat::Text => layer
            .with_ansi(io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none())
            .boxed(),
        LogFormat::Json => {
            layer.json().flatten_event(true).with_writer(|| Escaping(io::stderr())).boxed()
        }
    };
    // Libraries stay silent at every level: kube logs whole responses, pods' env values included.
    let own_lines = Targets::new().with_target("kubelet_access", level);
    tracing_subscriber::registry().with(layer).with(own_lines).init();
}

#[cfg(unix)]
fn shutdown_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn shutdown_signal() -> io::Result<impl Future<Output = ()>> {
    Ok(async { _ = tokio::signal::ctrl_c().await })
}
