//! Reaches a cluster as kubectl would.

use std::path::PathBuf;

use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};
use kubelet_access_engine::text::mention;

use crate::outcome::Error;

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub(crate) struct Target {
    /// The kubeconfig to use, in place of $KUBECONFIG or ~/.kube/config
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,

    /// The context to use, in place of the current one
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
}

impl Target {
    pub(crate) async fn client(&self) -> Result<Client, Error> {
        let mut config = self.config().await.map_err(|error| match error.downcast_ref() {
            Some(KubeconfigError::LoadContext(name)) => {
                format!("the kubeconfig has no context {}", mention(name))
            }
            _ => format!("no cluster to use: {error}"),
        })?;
        // Callers set their own time limits, and retry when it suits them.
        config.default_retry = false;
        Ok(Client::try_from(config)
            .map_err(|error| format!("cannot use the kubeconfig: {error}"))?)
    }

    async fn config(&self) -> Result<Config, Error> {
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        let has_variable = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        // A kubeconfig that was asked for and is broken must not lead to the pod's own cluster.
        let was_asked_for = self.context.is_some() || has_variable("KUBECONFIG");
        Ok(match &self.kubeconfig {
            Some(path) => {
                Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?
            }
            None if !was_asked_for && has_variable("KUBERNETES_SERVICE_HOST") => {
                Config::infer().await?
            }
            None => Config::from_kubeconfig(&options).await?,
        })
    }
}

pub(crate) fn block_on<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}
