//! What an audit event says about the kubelet, whichever dialect it came in.

use kubelet_access_api::Subject;
use serde::Deserialize;

use crate::{
    Call, Route, Time,
    bounded::{Names, shorten},
    path::Destination,
};

pub(crate) const NODE_PREFIX: &str = "system:node:";
pub(crate) const POD_NAME: &str = "authentication.kubernetes.io/pod-name";

/// An audit event, reduced to what it says about the kubelet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub(crate) time: Time,
    pub(crate) meaning: Meaning,
    /// It comes from a log that is known to leave out GET requests.
    pub(crate) omits_reads: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Meaning {
    Call(Box<Call>),
    /// A kubelet asked about somebody, and the log lacks the question or the answer.
    CoarseReview {
        audit_id: String,
        node: String,
    },
    /// A review about a node that did not come from that node.
    UntrustedReview,
    Unrelated,
}

impl Meaning {
    /// Callers choose most of these, at any length, and calls wait in queues.
    pub(crate) fn shorten(&mut self) {
        match self {
            Self::Call(call) => {
                let Call { audit_id, subject, impersonator, node, verb, .. } = &mut **call;
                let impersonator = impersonator.iter_mut().map(|it| &mut it.name);
                impersonator.chain([audit_id, &mut subject.name, node, verb]).for_each(shorten);
            }
            Self::CoarseReview { audit_id, node } => [audit_id, node].into_iter().for_each(shorten),
            Self::UntrustedReview | Self::Unrelated => {}
        }
    }
}

impl Event {
    /// When the API server received the request.
    pub fn time(&self) -> Time {
        self.time
    }
}

#[derive(Default, Deserialize)]
pub(crate) struct User {
    #[serde(default, alias = "user")]
    pub username: String,
    #[serde(alias = "group")]
    pub groups: Option<Names>,
    pub extra: Option<Extra>,
}

#[derive(Deserialize)]
pub(crate) struct Extra {
    /// [`POD_NAME`].
    #[serde(rename = "authentication.kubernetes.io/pod-name")]
    pod: Option<Names>,
}

impl User {
    fn pod(&self) -> Option<String> {
        self.extra.as_ref()?.pod.as_ref()?.0.first().cloned()
    }
}

/// A SubjectAccessReview, as asked or as answered.
#[derive(Deserialize)]
pub(crate) struct Review {
    spec: Option<Question>,
    status: Option<Answer>,
}

/// It repeats the fields of [`User`], since `flatten` would first copy all of them, unbounded.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Question {
    resource_attributes: Option<Attributes>,
    #[serde(default, alias = "username")]
    user: String,
    #[serde(alias = "group")]
    groups: Option<Names>,
    extra: Option<Extra>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Attributes {
    namespace: String,
    group: String,
    resource: String,
    subresource: String,
    name: String,
    verb: String,
}

#[derive(Deserialize)]
struct Answer {
    #[serde(default)]
    allowed: bool,
}

/// What the events of both routes have in common.
pub(crate) struct Request {
    pub time: Time,
    pub audit_id: String,
    pub user: User,
    pub impersonated: Option<User>,
}

impl Request {
    /// A request to `nodes/proxy`. `api_path` is decoded, and has no query.
    pub(crate) fn proxied(self, verb: String, api_path: &str, allowed: bool) -> Option<Meaning> {
        let Destination { node, port, path, endpoint, target } = Destination::of(api_path)?;
        let pod = self.user.pod();
        let impersonator =
            self.impersonated.is_some().then(|| Subject::of_username(&self.user.username));
        let user = Some(self.impersonated.unwrap_or(self.user)).filter(has_name)?;
        Some(Meaning::Call(Box::new(Call {
            time: self.time,
            audit_id: self.audit_id,
            subject: Subject::of_username(&user.username),
            groups: user.groups.unwrap_or_default().0,
            impersonator,
            pod,
            node,
            route: Route::ApiServer,
            verb,
            allowed,
            port,
            path: Some(path),
            endpoint: Some(endpoint),
            target,
            ..Default::default()
        })))
    }

    /// The creation of a SubjectAccessReview.
    pub(crate) fn review(self, asked: Option<Review>, answered: Option<Review>) -> Meaning {
        // Whoever impersonates a node is not that node.
        let sender =
            self.user.username.strip_prefix(NODE_PREFIX).filter(|_| self.impersonated.is_none());
        let (echo, answer) = answered.map_or((None, None), |it| (it.spec, it.status));
        let question = asked.and_then(|it| it.spec).or(echo).filter(|it| !it.user.is_empty());
        let (Some(question), Some(answer)) = (question, answer) else {
            return sender.map_or(Meaning::Unrelated, |node| Meaning::CoarseReview {
                audit_id: self.audit_id,
                node: node.into(),
            });
        };
        let Question { resource_attributes, user: username, groups, extra } = question;
        let user = User { username, groups, extra };
        let Attributes { namespace, group, resource, subresource, name, verb } =
            resource_attributes.unwrap_or_default();
        let ("", "", "nodes", Ok(subresource)) =
            (&*namespace, &*group, &*resource, subresource.parse())
        else {
            return Meaning::Unrelated;
        };
        if sender != Some(&name) {
            return Meaning::UntrustedReview;
        }
        Meaning::Call(Box::new(Call {
            time: self.time,
            audit_id: self.audit_id,
            subject: Subject::of_username(&user.username),
            pod: user.pod(),
            groups: user.groups.unwrap_or_default().0,
            node: name,
            route: Route::Direct,
            verb,
            subresource,
            allowed: answer.allowed,
            ..Default::default()
        }))
    }
}

pub(crate) fn has_name(user: &User) -> bool {
    !user.username.is_empty()
}
