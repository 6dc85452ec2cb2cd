//! A request that failed, its cure, and how long to wait before the next.

use std::{error::Error as _, fmt::Write as _, time::Duration};

use kube::core::Status;
use kubelet_access_engine::text::{clip, printable};

#[derive(Clone, Debug, Default, PartialEq, Eq, thiserror::Error)]
#[error("cannot {action}: {cause}")]
pub(crate) struct Failure {
    action: String,
    cause: String,
    code: Option<u16>,
    is_undecodable: bool,
    is_about_a_crd: bool,
    /// The ValidatingAdmissionPolicy that refused the request.
    refused_by: Option<String>,
}

impl Failure {
    pub(crate) fn new(action: &str, cause: impl ToString) -> Self {
        Self { action: action.into(), cause: cause.to_string(), ..Default::default() }
    }

    pub(crate) fn undecodable(action: &str, cause: impl ToString) -> Self {
        Self { is_undecodable: true, ..Self::new(action, cause) }
    }

    /// As when the API server answers 410.
    pub(crate) fn expired(action: &str, cause: impl ToString) -> Self {
        Self { code: Some(410), ..Self::new(action, cause) }
    }

    pub(crate) fn timed_out(action: &str, limit: Duration) -> Self {
        Self::new(action, format!("the API server did not answer in {} s", limit.as_secs()))
    }

    pub(crate) fn of(action: &str, error: &kube::Error) -> Self {
        let worded = |cause: &str| Self::new(action, printable(&clip(cause, 1024)));
        if let kube::Error::Api(status) = error {
            let (code, refused_by) = (Some(status.code), refusing_policy(status));
            return Self { code, refused_by, ..worded(status.message.trim()) };
        }
        if let kube::Error::Service(inner) = error
            && let Some(failure) = inner.downcast_ref::<Self>()
        {
            return failure.clone();
        }
        let (mut cause, mut source) = (error.to_string(), error.source());
        while let Some(next) = source {
            if !cause.contains(&next.to_string()) {
                _ = write!(cause, ": {next}");
            }
            source = next.source();
        }
        Self { is_undecodable: matches!(error, kube::Error::SerdeError(_)), ..worded(&cause) }
    }

    /// Marks a request for one of the project's own resources, whose CRD may be missing.
    pub(crate) fn about_a_crd(self) -> Self {
        Self { is_about_a_crd: true, ..self }
    }

    pub(crate) fn is_refused_by(&self, admission_policy: &str) -> bool {
        self.refused_by.as_deref() == Some(admission_policy)
    }

    /// A watch has fallen behind what the API server keeps.
    pub(crate) fn is_expired(&self) -> bool {
        self.code == Some(410)
    }

    /// The API server rejects the request's options, or its storage cannot serve them.
    pub(crate) fn is_unsupported(&self) -> bool {
        matches!(self.code, Some(400 | 422 | 500))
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
            Some(404) if self.is_about_a_crd => {
                "Install the CRDs with the chart, or with `kubectl apply -f crds/`"
            }
            _ => return self.to_string(),
        };
        format!("{self}. {cure}.")
    }
}

/// The API server has no field for it, and names it at the start of the status's cause.
fn refusing_policy(status: &Status) -> Option<String> {
    status.details.as_ref()?.causes.iter().find_map(|cause| {
        let (name, _) =
            cause.message.strip_prefix("ValidatingAdmissionPolicy '")?.split_once('\'')?;
        Some(name.into())
    })
}

/// How long to wait after `failures` in a row: doubling from 0.2 s to 30 s, less some jitter.
pub(crate) fn backoff(failures: u32) -> Duration {
    let full = Duration::from_millis(100 << failures.min(9)).min(Duration::from_secs(30));
    full.mul_f64(1.0 - fastrand::f64() / 4.0)
}
