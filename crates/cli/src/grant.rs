//! `grant`: temporary access that ends by itself.
//!
//! A policy holds the exception, and stays as the record. It owns a KubeletAccessGrant, which owns the
//! binding. The operator deletes the grant when it expires, and Kubernetes then deletes the binding.

use std::time::Duration;

use chrono::{SubsecRound, Utc};
use clap::ArgGroup;
use k8s_openapi::api::rbac::v1::ClusterRoleBinding;
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{DeleteParams, PostParams},
};
use kubelet_access_api::{
    Exception, FindingCode, KubeletAccessGrant, KubeletAccessGrantSpec, KubeletAccessPolicy,
    KubeletAccessPolicySpec, RoleRef, RoleSelector, Subject, SubjectKind, Subresource,
};
use kubelet_access_engine::{Guard, Index, Kind, Object, report_name, text::mention};
use kubelet_access_operator::Snapshot;
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::{
    connect::{Target, block_on, within_time},
    outcome::{Error, Outcome, print},
};

/// How long the guard may take to learn of the exception.
const PATIENCE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
#[command(group = ArgGroup::new("holder").required(true))]
pub(crate) struct Args {
    /// The ClusterRole to bind
    role: String,

    /// The user to bind it to
    #[arg(long, value_name = "NAME", group = "holder")]
    user: Option<String>,

    /// The group to bind it to
    #[arg(long, value_name = "NAME", group = "holder")]
    group: Option<String>,

    /// The ServiceAccount to bind it to
    #[arg(long, value_name = "NAMESPACE:NAME", group = "holder", value_parser = service_account)]
    serviceaccount: Option<Subject>,

    /// How long the access lasts, such as 30m or 8h
    #[arg(long = "for", value_name = "DURATION", value_parser = duration)]
    length: Duration,

    /// Why the access is needed
    #[arg(long, value_name = "TEXT")]
    justification: String,

    /// Who answers for it
    #[arg(long, value_name = "TEXT")]
    owner: Option<String>,

    /// Where it was approved
    #[arg(long, value_name = "TEXT")]
    ticket: Option<String>,

    #[command(flatten)]
    target: Target,
}

fn service_account(text: &str) -> Result<Subject, &'static str> {
    let (namespace, name) = text.split_once(':').ok_or("give NAMESPACE:NAME")?;
    Ok(Subject {
        kind: SubjectKind::ServiceAccount,
        namespace: Some(namespace.into()),
        name: name.into(),
    })
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = text.parse::<kube::core::Duration>().ok().filter(|it| !it.is_negative());
    let range = Duration::from_secs(1)..=Duration::from_hours(8760);
    parsed
        .map(Duration::from)
        .filter(|it| range.contains(it))
        .ok_or("give a duration of 1s to 8760h, such as 30m or 8h")
}

pub(crate) fn main(args: Args) -> Result<Outcome, Error> {
    let named =
        |kind, name: &Option<String>| Some(Subject { kind, namespace: None, name: name.clone()? });
    let subject = named(SubjectKind::User, &args.user).or(named(SubjectKind::Group, &args.group));
    let subject = subject.or(args.serviceaccount.clone()).unwrap_or_default();
    let (role, now) = (RoleRef::cluster_role(&args.role), Utc::now());
    let name = report_name(&RoleRef::cluster_role(format!(
        "temporary-{}-{}",
        args.role,
        now.timestamp_millis()
    )));
    let binding = json!({"metadata": {"name": name}, "subjects": [subject],
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": args.role}});
    let expires = (now + args.length).trunc_subsecs(0);
    block_on(async {
        let client = args.target.client()?;
        let mut index = Snapshot::read(&client).await?.index;
        index.insert(Object::decode(Kind::ClusterRoleBinding, &binding.to_string(), "")?);
        let subresources = forbidden(&index, &role, &name)?;
        let exception = Exception {
            name: "access".into(),
            roles: vec![args.role.clone()],
            subjects: vec![subject.clone()],
            subresources,
            justification: args.justification.clone(),
            owner: args.owner.clone(),
            ticket: args.ticket.clone(),
            expires: Some(expires),
            ..Default::default()
        };
        let roles = Some(RoleSelector { names: Some(vec![args.role.clone()]), selector: None });
        let spec =
            KubeletAccessPolicySpec { roles, exceptions: vec![exception], ..Default::default() };
        let policy = KubeletAccessPolicy::new(&name, spec);
        check(&mut index, &role, &policy)?;
        let grant = KubeletAccessGrant::new(&name, KubeletAccessGrantSpec { expires });
        create(&client, &policy, grant, serde_json::from_value(binding)?).await
    })?;
    print(&format!(
        "{} now holds {}, by ClusterRoleBinding {name}.\nThe operator ends the access at {expires}. If no operator is \
         running then, it ends when one returns.\nKubeletAccessPolicy {name} stays as the record. To end the access \
         sooner:\n  kubectl delete kubeletaccessgrant {name}\n",
        mention(&subject),
        mention(&role)
    ))?;
    Ok(Outcome::Clean)
}

/// What the new `binding` would give that policy does not allow to everyone.
fn forbidden(index: &Index, role: &RoleRef, binding: &str) -> Result<Vec<Subresource>, Error> {
    let status = index.evaluate(role, Utc::now()).map(|it| it.status).unwrap_or_default();
    let mut subresources =
        Vec::from_iter(status.access.iter().filter(|it| !it.allowed).map(|it| it.subresource));
    subresources.sort();
    subresources.dedup();
    let is_bound = status.subjects.iter().flat_map(|it| &it.bindings).any(|it| it.name == binding);
    match is_bound && !subresources.is_empty() {
        true => Ok(subresources),
        false => Err(format!(
            "{} does not exist, or grants no kubelet access that needs an exception",
            mention(role)
        )
        .into()),
    }
}

/// Nothing is written unless the exception would count.
fn check(index: &mut Index, role: &RoleRef, policy: &KubeletAccessPolicy) -> Result<(), Error> {
    index.insert(Object::decode(Kind::KubeletAccessPolicy, &json!(policy).to_string(), "")?);
    let findings = index.evaluate(role, Utc::now()).into_iter().flat_map(|it| it.status.findings);
    let own = format!("{}/", policy.name_any());
    match findings
        .into_iter()
        .find(|it| it.code == FindingCode::ExceptionVoid && it.message.contains(&own))
    {
        Some(void) => Err(format!("nothing was changed. {}", void.message).into()),
        None => Ok(()),
    }
}

/// Each object owns the next, so that no access outlives its grant or its policy.
async fn create(
    client: &Client,
    policy: &KubeletAccessPolicy,
    mut grant: KubeletAccessGrant,
    binding: ClusterRoleBinding,
) -> Result<(), Error> {
    let policies = Api::<KubeletAccessPolicy>::all(client.clone());
    let policy = within_time(policies.create(&PostParams::default(), policy))
        .await
        .map_err(|error| format!("cannot create the policy: {error}"))?;
    grant.owner_references_mut().extend(policy.owner_ref(&()));
    let Err(cause) = bind(client, &grant, binding).await else { return Ok(()) };
    let name = policy.name_any();
    let left = within_time(policies.delete(&name, &DeleteParams::default())).await.err();
    let left = left
        .map(|error| format!(". KubeletAccessPolicy {name} is left behind: {error}"))
        .unwrap_or_default();
    Err(format!("{cause}{left}").into())
}

async fn bind(
    client: &Client,
    grant: &KubeletAccessGrant,
    mut binding: ClusterRoleBinding,
) -> Result<(), String> {
    let (grants, bindings) = (Api::all(client.clone()), Api::all(client.clone()));
    let params = PostParams::default();
    let grant = within_time(grants.create(&params, grant)).await.map_err(|error| {
        format!(
            "cannot create the KubeletAccessGrant that would end the access: {error}. That needs the chart of \
             this release, and the right to create kubeletaccessgrants"
        )
    })?;
    binding.owner_references_mut().extend(grant.owner_ref(&()));
    let deadline = Instant::now() + PATIENCE;
    loop {
        let Err(error) = within_time(bindings.create(&params, &binding)).await else {
            return Ok(());
        };
        let cause = format!("cannot create the binding: {error}");
        if !cause.contains(Guard::Deny.name()) {
            return Err(cause);
        }
        if Instant::now() > deadline {
            return Err(format!("{cause}. Is the operator running?"));
        }
        sleep(PAUSE).await;
    }
}
