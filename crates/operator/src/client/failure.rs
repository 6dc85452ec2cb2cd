//! A request that failed, its cure, and how long to wait before the next.

use std::{error::Error as _, fmt::Write as _, time::Duration};

use kubelet_access_engine::text::{clip, printable};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot {action}: {cause}")]
pub(crate) struct Failure {
    action: String,
    cause: String,
    code: Option<u16>,
    is_undecodable: bool,
}

impl Failure {
    pub(crate) fn new(action: &str, cause: impl ToString) -> Self {
        Self { action: action.into(), cause: cause.to_string(), code: None, is_undecodable: false }
    }

    pub(crate) fn undecodable(action: &str, cause: impl ToString) -> Self {
        Self { is_undecodable: true, ..Self::new(action, cause) }
    }

    pub(crate) fn timed_out(action: &str, limit: Duration) -> Self {
        Self::new(action, format!("the API server did not answer in {} s", limit.as_secs()))
    }

    pub(crate) fn of(action: &str, error: &kube::Error) -> Self {
        let (mut cause, code) = match error {
            kube::Error::Api(status) => (status.message.trim().to_owned(), Some(status.code)),
            other => (other.to_string(), None),
        };
        let mut source = error.source().filter(|_| code.is_none());
        while let Some(next) = source {
            if !cause.contains(&next.to_string()) {
                _ = write!(cause, ": {next}");
            }
            source = next.source();
        }
        let is_undecodable = matches!(error, kube::Error::SerdeError(_));
        Self { code, is_undecodable, ..Self::new(action, printable(&clip(&cause, 1024))) }
    }

    pub(crate) fn mentions(&self, text: &str) -> bool {
        self.cause.contains(text)
    }

    pub(crate) fn is_forbidden(&self) -> bool {
        self.code == Some(403)
    }

    /// The authorizer or admission said no, and will say so again.
    pub(crate) fn is_refusal(&self) -> bool {
        matches!(self.code, Some(403 | 422))
    }

    /// The answer came, and could not be understood.
    pub(crate) fn is_undecodable(&self) -> bool {
        self.is_undecodable
    }

    pub(crate) fn is_not_found(&self) -> bool {
        self.code == Some(404)
    }

    /// Somebody else wrote first, or the object already exists.
    pub(crate) fn is_conflict(&self) -> bool {
        self.code == Some(409)
    }

    /// A watch has fallen behind what etcd keeps, or the API server is still filling its cache, as
    /// it is right after the CRDs are installed. Neither is trouble unless it lasts.
    pub(crate) fn is_routine(&self) -> bool {
        matches!(self.code, Some(410 | 429))
    }

    /// The failure and its cure, for whoever runs the operator.
    pub(crate) fn with_cure(&self) -> String {
        let cure = match self.code {
            Some(401) => "Check the credentials in the kubeconfig, or the pod's token",
            Some(403) => {
                "Grant the operator the chart's RBAC (`helm upgrade --install`, or \
                 `kubectl apply -k config/`), and run it in the namespace of that release"
            }
            Some(404) if self.action.contains("kubeletaccess") => {
                "Install the CRDs with the chart, or with `kubectl apply -f crds/`"
            }
            _ => return self.to_string(),
        };
        format!("{self}. {cure}.")
    }
}

/// How long to wait after `failures` in a row: doubling from 0.2 s to 30 s, less some jitter.
pub(crate) fn backoff(failures: u32) -> Duration {
    let full = Duration::from_millis(100 << failures.min(9)).min(Duration::from_secs(30));
    full.mul_f64(1.0 - fastrand::f64() / 4.0)
}
