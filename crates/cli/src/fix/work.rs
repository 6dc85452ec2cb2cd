//! Reads the input, as it is and as it would be after some changes.

use std::path::{Path, PathBuf};

use kubelet_access_manifests::Content;
use kubelet_access_repository::{
    Environment, Options, Renderings, Repository, Texts, texts_around,
};

use super::{args::Args, cases::Judge, changes::Changes, detours::rewrites};
use crate::{gaps, outcome::Error, reading::say_remarks, stored::read_reports};

pub(super) struct Work<'a> {
    pub judge: Judge<'a>,
    texts: Texts,
    renderings: Renderings,
    manifests: Vec<PathBuf>,
    /// Files of configuration or values, with no Kubernetes object, that were named for `--reconfigure`.
    pub bare: Vec<&'a Path>,
}

impl<'a> Work<'a> {
    pub(super) fn new(args: &'a Args) -> Self {
        let texts = texts_around(&args.paths).for_editing();
        let is_bare = |path: &&Path| {
            let open = || texts.open(path).into_iter();
            let mut contents = open().flat_map(|it| it.contents());
            args.reconfigure
                && !path.is_dir()
                && !contents.any(|it| matches!(it, Ok(Content::Object(_))))
                && open().any(|it| !rewrites(it, None).is_empty())
        };
        let (bare, manifests): (Vec<_>, Vec<_>) =
            args.paths.iter().map(PathBuf::as_path).partition(is_bare);
        let resolved = args.paths.iter().filter_map(|path| path.canonicalize().ok()).collect();
        let judge = Judge {
            args,
            additions: Vec::new(),
            evidence: None,
            reports: Vec::new(),
            api_groups: None,
            resolved,
        };
        Self {
            judge,
            manifests: manifests.into_iter().map(Into::into).collect(),
            bare,
            texts,
            renderings: Renderings::kept(),
        }
    }

    /// Reads all that was given, and says what is wrong with it.
    pub(super) fn start(&mut self) -> Result<Repository, Error> {
        let (mut state, args) = (self.read(&Changes::default()), self.judge.args);
        say_remarks(&state);
        self.judge.additions = args.setting.additions(&mut state.gaps);
        self.judge.additions.extend(args.grant.as_deref().cloned());
        self.judge.evidence = args.logs.evidence(&mut state.gaps);
        gaps::say(&state.gaps);
        self.judge.reports = args.reports.as_deref().map_or(Ok(Vec::new()), read_reports)?;
        if state.gaps.iter().any(|gap| gaps::is_fatal(gap, args.setting.strict)) {
            return Err("nothing was changed: what could not be read may need nodes/proxy".into());
        }
        self.judge.check_roles(&state.environments)?;
        Ok(state)
    }

    pub(super) fn texts(&self, changes: &Changes) -> Texts {
        self.texts.with(changes.bytes())
    }

    /// The input as it would be after these changes.
    pub(super) fn read(&self, changes: &Changes) -> Repository {
        if self.manifests.is_empty() {
            return Repository { environments: vec![Environment::default()], ..Default::default() };
        }
        let options = Options {
            reads_surroundings: true,
            renderings: self.renderings.clone(),
            ..self.judge.args.setting.options(self.texts(changes))
        };
        Repository::read(&self.manifests, &options)
    }
}
