//! `restore`: undoes a narrowing, with no operator.

use kubelet_access_api::Subject;
use kubelet_access_engine::{Gains, Restoration, text::mention};
use kubelet_access_operator::{RestoreOptions, restore};

use crate::{
    connect::{Target, block_on},
    outcome::{self, Error, Outcome, print},
};

const RESUME: &str = "To narrow it again, remove its annotation kubeletaccess.io/narrowing.";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The ClusterRole that was narrowed. For an aggregate, name its source role
    role: String,

    /// Restore even if that gives nodes/proxy to subjects that did not lose it, or if no receipt proves
    /// the role's record
    #[arg(long)]
    allow_new_holders: bool,

    /// List who would get nodes/proxy, and change nothing
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    target: Target,
}

pub(crate) fn main(args: Args) -> Result<Outcome, Error> {
    let mut options = RestoreOptions::default();
    (options.allow_new_holders, options.dry_run) = (args.allow_new_holders, args.dry_run);
    let result =
        block_on(async { Ok(restore(&args.target.client()?, &args.role, options).await?) })?;
    let role = format!("ClusterRole {}", mention(&args.role));

    print(&who_gains(&result.gains))?;
    if let Some(cause) = &result.unlisted {
        outcome::warn(format_args!("cannot tell who gets nodes/proxy: {cause}"));
    }
    if let Some(cause) = &result.receipts_unread {
        outcome::warn(cause);
    }
    if let Some(doubt) = result.gains.doubt {
        outcome::warn(format_args!("cannot tell who lost nodes/proxy with {role}: {doubt}"));
    }
    if result.is_refused {
        let cure = match result.gains.doubt {
            Some(_) => "If the record is genuine and every holder may have exec, pass",
            None => "Unbind them, or pass",
        };
        return Err(format!(
            "{role} is not restored, since that may give exec to subjects that did not lose it. \
             {cure} --allow-new-holders"
        )
        .into());
    }
    let done = match result.restoration {
        Restoration::Undo(_) if args.dry_run => "can be restored",
        Restoration::Undo(_) => "is as it was before narrowing, apart from later edits by others",
        Restoration::Pause(_) | Restoration::AlreadyPaused => "is not narrowed at present",
        Restoration::Drop(_) => {
            let fate = if args.dry_run { "would be" } else { "was" };
            return Err(format!(
                "{role} has been rewritten since it was narrowed, so its record {fate} dropped. \
                 Its rules are untouched"
            )
            .into());
        }
        _ => {
            let hint = "If it is an aggregate, name the source role";
            return Err(format!("{role} has no record of a narrowing. {hint}").into());
        }
    };
    match args.dry_run {
        true => print(&format!("{role} {done}. Nothing was changed.\n"))?,
        false => print(&format!("{role} {done}.\nNarrowing is paused for it. {RESUME}\n"))?,
    }
    Ok(Outcome::Clean)
}

fn who_gains(Gains { returning, new, doubt, .. }: &Gains) -> String {
    let section = |whom: &str, subjects: &[Subject]| {
        let heading =
            (!subjects.is_empty()).then(|| format!("Restoring gives nodes/proxy {whom}:\n"));
        let lines = subjects.iter().map(|subject| format!("  {}\n", mention(subject)));
        heading.into_iter().chain(lines).collect::<String>()
    };
    let unsure = "to these, who may never have had it";
    [
        section("back to these", returning),
        section(if doubt.is_some() { unsure } else { "to these, who did not have it" }, new),
    ]
    .concat()
}
