//! Renders kustomizations and charts with the user's own programs.
//!
//! The repository may be a stranger's. So the programs only ever see copies in a temporary folder, which
//! refer to nothing that would be fetched or run.

pub(crate) mod chart;
pub(crate) mod kustomization;
pub(crate) mod omission;
pub(crate) mod places;
mod process;
mod secrets;
pub(crate) mod texts;

use std::{num::NonZero, path::PathBuf, sync::Mutex, thread, time::Duration};

use kubelet_access_engine::text::clip;
use tempfile::TempDir;

use self::{
    chart::{Copied, Release},
    kustomization::{Content, Plan, folder_name},
    omission::Omission,
    places::{Tree, write},
    process::{Failure, MOST_MIB, Runner},
};
use crate::gap::GapKind;

const LONGEST_MESSAGE: usize = 400;
const TIME_LIMIT: Duration = Duration::from_secs(60);
/// A renderer may take some hundred MiB.
const MOST_AT_ONCE: usize = 8;

#[derive(Clone, Debug)]
pub(crate) enum Recipe {
    Kustomize(Plan),
    Helm(Release),
}

#[derive(Clone)]
pub(crate) struct Rendering {
    pub output: Result<Vec<u8>, Omission>,
    /// The files of its charts, each with its name in Helm's comments.
    pub chart_files: Vec<(String, PathBuf)>,
    /// What the output lacks.
    pub omissions: Vec<Omission>,
}

/// Whoever watches over the renderers, such as by a progress bar and by Ctrl-C.
pub trait Supervisor: Sync {
    /// Runs `work`, which makes so many renderings. It has removed its temporary files when it returns.
    fn supervise(&self, renderings: usize, work: &dyn Fn());
    /// One rendering has ended.
    fn advance(&self);
    /// Whether to stop the renderers.
    fn is_interrupted(&self) -> bool;
}

/// Renders side by side.
pub(crate) fn render_all(
    recipes: &[(&Tree, &Recipe)],
    may_pull: bool,
    supervisor: &dyn Supervisor,
) -> Vec<Rendering> {
    let (waiting, done) = (Mutex::new(recipes.iter().enumerate()), Mutex::new(Vec::new()));
    let work = || {
        while let Some((position, (tree, recipe))) =
            waiting.lock().ok().and_then(|mut it| it.next())
            && !supervisor.is_interrupted()
        {
            let rendering = render(tree, recipe, may_pull, supervisor);
            if let Ok(mut done) = done.lock() {
                done.push((position, rendering));
            }
            supervisor.advance();
        }
    };
    let workers = thread::available_parallelism()
        .map_or(1, NonZero::get)
        .min(MOST_AT_ONCE)
        .min(recipes.len());
    if workers > 0 {
        let run_all = || thread::scope(|scope| (0..workers).for_each(|_| _ = scope.spawn(work)));
        supervisor.supervise(recipes.len(), &run_all);
    }
    let mut done = done.into_inner().unwrap_or_default();
    done.sort_by_key(|(position, _)| *position);
    done.into_iter().map(|(_, rendering)| rendering).collect()
}

fn render(tree: &Tree, recipe: &Recipe, may_pull: bool, supervisor: &dyn Supervisor) -> Rendering {
    let mut copied = Copied::default();
    let folder = match private_folder() {
        Ok(folder) => folder,
        Err(error) => {
            let output = Err(Omission::failure(format!("there is no temporary folder: {error}")));
            return Rendering { output, chart_files: Vec::new(), omissions: Vec::new() };
        }
    };
    let is_interrupted = &|| supervisor.is_interrupted();
    let runner = Runner { folder: folder.path(), time_limit: TIME_LIMIT, is_interrupted };
    let output = match recipe {
        Recipe::Helm(release) => release.render(tree, &runner, "release", may_pull, &mut copied),
        Recipe::Kustomize(plan) => kustomize(plan, tree, &runner, may_pull, &mut copied),
    };
    let Copied { files, omissions, given } = copied;
    let fit_to_show = |Omission { kind, mut why }: Omission| {
        if kind == GapKind::RenderFailed {
            why = given.hide_in(&why.replace(&format!("{}/", folder.path().display()), ""));
        }
        Omission { kind, why: clip(&why, LONGEST_MESSAGE).into() }
    };
    Rendering {
        output: output.map_err(fit_to_show),
        chart_files: files,
        omissions: omissions.into_iter().map(fit_to_show).collect(),
    }
}

/// The copies in it may be of files that other users may not read.
fn private_folder() -> std::io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("kubelet-access-").tempdir()
}

fn kustomize(
    plan: &Plan,
    tree: &Tree,
    runner: &Runner<'_>,
    may_pull: bool,
    copied: &mut Copied,
) -> Result<Vec<u8>, Omission> {
    copied.omissions.clone_from(&plan.omissions);
    let mut size = 0;
    for (position, input) in plan.inputs.iter().enumerate() {
        let bytes = match &input.content {
            Content::File(path) => {
                tree.texts.read(path).map_err(|error| format!("{}: {error}", tree.label(path)))?
            }
            Content::Chart(release) => {
                let slot = format!("release-{position}");
                release.render(tree, runner, &slot, may_pull, copied).unwrap_or_else(|omission| {
                    copied.omissions.push(omission.of_a_part(format!("release {}", release.name)));
                    Vec::new()
                })
            }
        };
        size += bytes.len() as u64;
        if size > MOST_MIB << 20 {
            return Err(format!("its files are larger than {MOST_MIB} MiB").into());
        }
        write(&runner.folder.join(input.path(position)), &bytes)?;
        if input.is_secret { &mut copied.given.secrets } else { &mut copied.given.manifests }
            .push(bytes);
    }
    for (position, fields) in plan.folders.iter().map(ToString::to_string).enumerate() {
        write(&runner.folder.join(folder_name(position)).join("kustomization.yaml"), &fields)?;
        copied.given.manifests.push(fields.into());
    }
    for (program, subcommand) in [("kustomize", "build"), ("kubectl", "kustomize")] {
        // So kustomize itself refuses any file but the copies, in whichever field it is named.
        let restriction = "--load-restrictor=LoadRestrictionsRootOnly";
        let arguments = [subcommand, restriction, &format!("./{}", folder_name(0))];
        match runner.run(runner.isolated(program).args(arguments)) {
            Ok(output) => return Ok(output),
            Err(Failure::Failed(message)) => {
                return Err(Omission::failure(plan.explain(tree, runner.folder, &message)));
            }
            Err(Failure::NotInstalled) => {}
        }
    }
    Err(Omission::failure("neither kustomize nor kubectl is installed"))
}
