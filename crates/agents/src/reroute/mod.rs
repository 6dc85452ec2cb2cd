//! Rewrites configuration that reaches kubelets through the API server, so that it dials them directly.
//!
//! Jobs and receivers are known by their shape, so it does not matter what they are embedded in.

mod alloy;
mod detour;
mod jobs;
mod receivers;

use kubelet_access_api::{Operation, pointer};
use serde_json::Value;

pub use self::alloy::reroute_alloy;

/// What to do about a kubelet's certificate, where the configuration checks certificates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KubeletTls {
    /// Go on checking it, against the same authority.
    Verify,
    /// Accept any.
    Skip,
}

/// A job or a receiver that is left as it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// A JSON pointer to it, or empty for a whole text.
    pub path: String,
    /// A whole sentence, with what to change by hand.
    pub why: String,
}

/// The changes to one document or text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rerouting<Change> {
    /// For all that could be rewritten with certainty.
    pub change: Change,
    /// The rest.
    pub refusals: Vec<Refusal>,
    /// Whole sentences on what the change relies on.
    pub caveats: Vec<&'static str>,
}

const CHOOSE: &str = "it checks certificates, and many kubelets sign their own. Choose with --kubelet-tls: \
    verify if the cluster's authority signs them for the nodes' addresses, or else skip";

/// A quick test that all text with such configuration passes.
pub fn may_need_rerouting(text: &str) -> bool {
    text.contains("api/v1/nodes/") || text.contains("kubeConfig")
}

/// The patch for a parsed document. It does not look into strings.
pub fn reroute(document: &Value, tls: Option<KubeletTls>) -> Rerouting<Vec<Operation>> {
    let mut rerouting = Rerouting::<Vec<Operation>>::default();
    let (mut open, scrapes_nodes) =
        (vec![(String::new(), document)], document["kind"] == "VMNodeScrape");
    while let Some((path, value)) = open.pop() {
        let receiver =
            receivers::is_at(&path).then(|| receivers::reroute(value, &path, tls)).flatten();
        rerouting.caveats.extend(receiver.iter().flatten().map(|_| receivers::CAVEAT));
        match receiver.or_else(|| jobs::reroute(value, &path, scrapes_nodes, tls)) {
            Some(Ok(operations)) => rerouting.change.extend(operations),
            Some(Err(why)) => rerouting.refusals.push(Refusal { path, why }),
            None => {
                let items = value.as_array().map_or(&[][..], |it| it).iter().enumerate();
                open.extend(items.rev().map(|(index, it)| (pointer(&path, index), it)));
                let entries = value.as_object().into_iter().flatten();
                open.extend(entries.rev().map(|(key, it)| (pointer(&path, key), it)));
            }
        }
    }
    rerouting
}

/// Whether certificate checks have to be turned off, given whether they are off already.
fn turns_checks_off(is_skipped: Option<bool>, tls: Option<KubeletTls>) -> Result<bool, String> {
    match (is_skipped, tls) {
        (Some(true), _) | (Some(false), Some(KubeletTls::Verify)) => Ok(false),
        (Some(false), Some(KubeletTls::Skip)) => Ok(true),
        (Some(false), None) => Err(CHOOSE.into()),
        (None, _) => Err("whether it checks certificates only shows at run time".into()),
    }
}
