//! Keeps the admission policies current. The chart owns their bindings.

use std::{collections::BTreeMap, time::Duration};

use chrono::{DateTime, Utc};
use k8s_openapi::api::admissionregistration::v1::{
    ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{
    Api, Resource, ResourceExt,
    api::{ApiResource, DeleteParams, DynamicObject, Patch},
};
use kubelet_access_api::KubeletAccessPolicySpec;
use kubelet_access_engine::{Guard, GuardPolicy, Index, condition};
use serde_json::json;
use strum::VariantArray;
use tokio::time::Instant;

use crate::{
    client::{
        cluster::{Cluster, fetch, patch_params, post_params},
        failure::Failure,
    },
    telemetry::labels::GuardState,
};

const RESOURCE: &str = "validatingadmissionpolicies";
/// The type of the condition that says so.
pub(crate) const INEXACT: &str = "GuardInexact";
/// The API server compiles a policy before it answers.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
/// On a binding: a JSON list of the users that its guard lets through.
const EXEMPT: &str = "kubeletaccess.io/exempt-users";
/// These few objects are read by name, which spares the right to watch all of their kind.
const RECHECK: Duration = Duration::from_secs(5);
/// An API server looks for new admission policies once a second, and then compiles them.
const LOADING: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct Guards {
    states: BTreeMap<Guard, State>,
    last_created: Option<Instant>,
}

struct State {
    binding: Option<ValidatingAdmissionPolicyBinding>,
    policy: Option<DynamicObject>,
    read: Instant,
    is_current: bool,
    failure: Option<Failure>,
    /// What did not fit into the policy as last written.
    inexact_for: Option<String>,
}

impl Guards {
    pub(crate) fn note_change(&mut self) {
        self.states.values_mut().for_each(|state| state.is_current = false);
    }

    /// Whether what a policy asks of the guards is in force, if it asks anything.
    pub(crate) fn condition(
        &self,
        policy: &KubeletAccessPolicySpec,
        now: DateTime<Utc>,
    ) -> Option<Condition> {
        let asked: Vec<_> =
            Guard::VARIANTS.iter().filter(|it| it.is_asked_for_by(policy)).collect();
        let in_force = match asked.last()? {
            Guard::Paths => {
                "The guard is in force. Despite paths, the direct route to port 10250 \
                             stays open unless the network closes it"
            }
            _ => "The guard is in force",
        };
        Some(match asked.into_iter().find_map(|guard| self.obstacle(*guard)) {
            Some((reason, message)) => condition("Admission", false, reason, message, now),
            None => condition("Admission", true, "InForce", in_force, now),
        })
    }

    /// Present while a guard that the policy asks for may refuse more than it should.
    pub(crate) fn inexact_condition(
        &self,
        policy: &KubeletAccessPolicySpec,
        now: DateTime<Utc>,
    ) -> Option<Condition> {
        let mut asked = self.states.iter().filter(|(guard, _)| guard.is_asked_for_by(policy));
        let (guard, what) =
            asked.find_map(|(it, state)| Some((it, state.inexact_for.as_ref()?)))?;
        let message = format!(
            "The guard {} is in force, but has no room for all it must know about {what}. There it \
             may refuse what policy allows. Shorten names, or remove unused roles and exceptions.",
            guard.name()
        );
        Some(condition(INEXACT, true, "TooLarge", message, now))
    }

    pub(crate) fn guard_states(&self, index: &Index) -> Vec<GuardState> {
        let asked = self.states.iter().filter(|(guard, _)| index.asks_for(**guard));
        let guard_state = |(guard, state): (&Guard, &State)| match self.obstacle(*guard) {
            Some(_) => GuardState::Down,
            None if state.inexact_for.is_some() => GuardState::Inexact,
            None => GuardState::Exact,
        };
        asked.map(guard_state).collect()
    }

    /// Why a guard is not in force, as a reason and a message.
    fn obstacle(&self, guard: Guard) -> Option<(&'static str, String)> {
        let state = self.states.get(&guard)?;
        let name = guard.name();
        let action = if guard == Guard::Warn { "Warn" } else { "Deny" };
        let binds = state.binding.as_ref().and_then(|it| it.spec.as_ref()).is_some_and(|spec| {
            json!(spec.policy_name) == name
                && json!(spec.validation_actions)
                    .as_array()
                    .is_some_and(|all| all.contains(&action.into()))
        });
        match &state.failure {
            Some(failure) => Some(("WriteFailed", failure.with_cure())),
            None if binds => None,
            None => Some((
                "NotEnabled",
                format!(
                    "ValidatingAdmissionPolicyBinding {name} is missing or altered. Install the \
                     chart with admission.enabled=true."
                ),
            )),
        }
    }

    /// Whether a guard is so new that the API server may not enforce it yet.
    pub(crate) fn are_loading(&self) -> bool {
        self.last_created.is_some_and(|created| created.elapsed() < LOADING)
    }

    pub(crate) async fn keep(&mut self, cluster: &Cluster, index: &Index) {
        for guard in Guard::VARIANTS.iter().copied() {
            let is_asked = index.asks_for(guard);
            let state = self.states.remove(&guard);
            let is_settled = |it: &State| !is_asked && it.policy.is_none() && it.failure.is_none();
            let mut state = match state.filter(|it| is_settled(it) || it.read.elapsed() < RECHECK) {
                Some(state) => state,
                None => State::read(cluster, guard).await,
            };
            if !state.is_current && state.failure.is_none() {
                state.is_current = true;
                let is_new = state.policy.is_none();
                state.failure =
                    state.write(cluster, guard, Some(index).filter(|_| is_asked)).await.err();
                state.failure.iter().for_each(|failure| tracing::error!("{}", failure.with_cure()));
                if is_new && state.policy.is_some() {
                    self.last_created = Some(Instant::now());
                }
            }
            self.states.insert(guard, state);
        }
    }
}

fn policies(cluster: &Cluster) -> Api<DynamicObject> {
    Api::all_with(cluster.client.clone(), &ApiResource::erase::<ValidatingAdmissionPolicy>(&()))
}

async fn store(
    cluster: &Cluster,
    request: impl Future<Output = kube::Result<DynamicObject>>,
) -> Result<DynamicObject, Failure> {
    cluster.write_within(WRITE_TIMEOUT, RESOURCE, request).await
}

impl State {
    async fn read(cluster: &Cluster, guard: Guard) -> Self {
        let (name, action) = (guard.name(), "read the admission guard");
        let mut state = Self {
            binding: None,
            policy: None,
            read: Instant::now(),
            is_current: false,
            failure: None,
            inexact_for: None,
        };
        let read = async {
            state.binding = fetch(action, Api::all(cluster.client.clone()).get(name)).await?;
            // Without its binding a policy does nothing, and the garbage collector removes it.
            if state.binding.is_some() {
                state.policy = fetch(action, policies(cluster).get(name)).await?;
            }
            Ok(())
        };
        state.failure = read.await.err();
        state
    }

    /// `index` is `None` if no policy asks for the guard.
    async fn write(
        &mut self,
        cluster: &Cluster,
        guard: Guard,
        index: Option<&Index>,
    ) -> Result<(), Failure> {
        let (api, name) = (policies(cluster), guard.name());
        let Some(binding) = &self.binding else { return Ok(()) };
        let Some(index) = index else {
            if self.policy.take().is_some() {
                cluster.write(RESOURCE, api.delete(name, &DeleteParams::default())).await?;
            }
            return Ok(());
        };
        let exempt = binding.annotations().get(EXEMPT).map(|list| serde_json::from_str(list));
        let exempt: Vec<String> = (exempt.transpose())
            .map_err(|error| Failure::new(&format!("read {EXEMPT} on {name}"), error))?
            .unwrap_or_default();
        let GuardPolicy { spec, inexact_for, .. } = index.guard_policy(guard, &exempt, Utc::now());
        self.inexact_for = inexact_for;
        let owners = binding.owner_ref(&()).map(|owner| vec![owner]);
        let mut desired =
            DynamicObject::new(name, &ApiResource::erase::<ValidatingAdmissionPolicy>(&()));
        desired.metadata.owner_references = owners.clone();
        desired.data = json!({"spec": spec});
        self.policy = Some(match &self.policy {
            Some(it) if it.data["spec"] == spec && it.metadata.owner_references == owners => {
                return Ok(());
            }
            // An apply would leave in place whatever conditions others have added.
            Some(stored) => {
                desired.metadata.resource_version = stored.resource_version();
                let params = post_params();
                match store(cluster, api.replace(name, &params, &desired)).await {
                    // A controller writes the status after every change.
                    Err(failure) if failure.is_conflict() => {
                        let stored =
                            fetch("read the admission guard", api.get_metadata(name)).await?;
                        desired.metadata.resource_version =
                            stored.and_then(|it| it.resource_version());
                        store(cluster, api.replace(name, &params, &desired)).await?
                    }
                    result => result?,
                }
            }
            // Unlike a plain create, an apply can be limited by RBAC to this one name.
            None => {
                store(cluster, api.patch(name, &patch_params(), &Patch::Apply(&desired))).await?
            }
        });
        Ok(())
    }
}
