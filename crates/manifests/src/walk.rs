//! From paths to files.

use std::{
    collections::{BTreeSet, HashSet},
    io,
    path::{Path, PathBuf},
    sync::Mutex,
};

use ignore::{
    WalkBuilder,
    gitignore::{Gitignore, GitignoreBuilder},
};

use crate::{
    Bounds, Problem, Source, bounds::repository_root, save::TEMPORARY_PREFIX,
    tracked::tracked_files,
};

/// Tools keep their state in these, and copies of other people's files.
const FOLDERS_OF_TOOLS: [&str; 8] =
    [".cache", ".git", ".hg", ".jj", ".svn", ".terraform", ".terragrunt-cache", ".venv"];

/// One of the files that a path leads to.
#[derive(Debug)]
pub enum Found {
    /// A file that was read as text. It has not been parsed yet.
    Source(Source),
    /// A file in a folder whose name does not end in `.yaml`, `.yml` or `.json`.
    Skipped,
    /// A file or folder that could not be read.
    Problem(Problem),
}

/// What lies below a folder.
#[derive(Debug, Default)]
pub struct Walk {
    /// The regular files, in the order of their names.
    pub files: BTreeSet<PathBuf>,
    /// The links that lead out of the bounds. They were not followed.
    pub links_out: BTreeSet<PathBuf>,
    /// What could not be listed.
    pub problems: Vec<Problem>,
}

/// Reads a file, standard input for `-`, or the files below a folder as [`Bounds::walk`] finds them.
pub fn find(path: &Path) -> Vec<Found> {
    let found = |source: Result<_, _>| source.map_or_else(Found::Problem, Found::Source);
    let bounds = Bounds::around([path]);
    if path == Path::new("-") {
        return vec![found(Source::read("<stdin>", io::stdin().lock()))];
    }
    if !path.is_dir() {
        return vec![found(bounds.open(path))];
    }
    let Walk { files, links_out, problems } = bounds.walk(path, &[]);
    let read = files.union(&links_out).map(|file| match has_manifest_name(file) || file.is_dir() {
        true => found(bounds.open(file).map(Source::unasked)),
        false => Found::Skipped,
    });
    problems.into_iter().map(Found::Problem).chain(read).collect()
}

/// Whether the name ends in `.yaml`, `.yml` or `.json`.
pub fn has_manifest_name(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// Whether a file or a folder is some tool's own, such as `.git` or `.terraform`.
pub fn belongs_to_a_tool(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    FOLDERS_OF_TOOLS.contains(&name) || name.starts_with(TEMPORARY_PREFIX)
}

/// What `--exclude` names, as if in a `.gitignore` in the folder or in the working directory.
#[derive(Clone)]
struct Excluded {
    patterns: Gitignore,
    folder: PathBuf,
}

impl Excluded {
    fn new(folder: &Path, excludes: &[String]) -> Result<Self, ignore::Error> {
        let mut builder = GitignoreBuilder::new("");
        for pattern in excludes {
            builder.add_line(None, pattern.trim_start_matches("./"))?;
        }
        Ok(Self { patterns: builder.build()?, folder: folder.into() })
    }

    fn names(&self, path: &Path, is_folder: bool) -> bool {
        let mut spellings = path.strip_prefix(&self.folder).into_iter().chain([path]);
        spellings.any(|path| self.patterns.matched(path, is_folder).is_ignore())
    }

    fn covers(&self, file: &Path) -> bool {
        let mut way_up = file.ancestors().take_while(|path| *path != self.folder);
        way_up.any(|path| self.names(path, path != file))
    }
}

impl Bounds {
    /// Finds every file that Git tracks, and every other that no `.gitignore` names and that is no tool's own.
    /// It leaves out what `excludes` name, and enters no folder twice.
    pub fn walk(&self, folder: &Path, excludes: &[String]) -> Walk {
        let mut walk = Walk::default();
        let excluded = match Excluded::new(folder, excludes) {
            Ok(excluded) => excluded,
            Err(error) => {
                return Walk { problems: vec![Problem::new("--exclude", None, error)], ..walk };
            }
        };
        let (links_out, found_links_out) = std::sync::mpsc::channel();
        // Links can lead to one folder in more ways than there is time to follow.
        let entered = Mutex::new(HashSet::<PathBuf>::from_iter(folder.canonicalize()));
        let (bounds, left_out) = (self.clone(), excluded.clone());
        // Outside a repository, the folders above have no say.
        let is_in_git = repository_root(folder).is_some();
        // If Git cannot say what it tracks, any ignored file may be tracked.
        let tracked = tracked_files(folder);
        let mut walker = WalkBuilder::new(folder);
        walker
            .standard_filters(false)
            .git_ignore(tracked.is_some())
            .require_git(is_in_git)
            .parents(is_in_git);
        walker.follow_links(true).sort_by_file_name(Ord::cmp).filter_entry(move |entry| {
            let (path, is_folder) = (entry.path(), entry.file_type().is_some_and(|it| it.is_dir()));
            if belongs_to_a_tool(path) || left_out.names(path, is_folder) {
                return false;
            }
            if entry.path_is_symlink() && bounds.leads_out(path) {
                _ = links_out.send(path.to_owned());
                return false;
            }
            let is_new = |folder| entered.lock().is_ok_and(|mut entered| entered.insert(folder));
            !is_folder || path.canonicalize().map_or(true, is_new)
        });
        for entry in walker.build() {
            match entry {
                Ok(entry) if entry.file_type().is_some_and(|it| it.is_file()) => {
                    walk.files.insert(entry.into_path());
                }
                Ok(_) => {}
                Err(error) => walk.problems.extend(problem(&error, folder)),
            }
        }
        walk.links_out.extend(found_links_out.try_iter());
        let tracked = tracked.into_iter().flatten().map(|name| folder.join(name));
        self.add_ignored(&mut walk, tracked, &excluded);
        walk
    }

    fn add_ignored(
        &self,
        walk: &mut Walk,
        tracked: impl Iterator<Item = PathBuf>,
        excluded: &Excluded,
    ) {
        for path in tracked {
            if walk.files.contains(&path) || excluded.covers(&path) {
                continue;
            }
            if self.leads_out(&path) {
                walk.links_out.insert(path);
            } else if path.is_file() {
                walk.files.insert(path);
            }
        }
    }

    fn leads_out(&self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|resolved| !self.contains(&resolved))
    }
}

/// `None` for a link back to a folder above, and for a link to nothing unless it is named as a manifest.
fn problem(error: &ignore::Error, path: &Path) -> Option<Problem> {
    match error {
        ignore::Error::WithPath { path, err } => problem(err, path),
        ignore::Error::WithDepth { err, .. } => problem(err, path),
        ignore::Error::Io(_) if path.is_symlink() && !path.exists() => {
            // Emacs locks a file with such a link.
            let is_lock =
                path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b".#"));
            (has_manifest_name(path) && !is_lock).then(|| {
                Problem::new(path.display().to_string(), None, "is a link that leads to no file")
            })
        }
        ignore::Error::Io(cause) => Some(Problem::new(path.display().to_string(), None, cause)),
        _ => None,
    }
}
