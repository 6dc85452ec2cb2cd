//! Asks Git which files it tracks. A `.gitignore` does not apply to those.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use crate::bounds::repository_root;

/// The tracked files below a folder, each by its path from there. `None` if Git is missing or fails.
pub(crate) fn tracked_files(folder: &Path) -> Option<Vec<PathBuf>> {
    let Some(root) = repository_root(folder) else { return Some(Vec::new()) };
    let git_folder = root.join(".git");
    if git_folder.is_dir() && !git_folder.join("index").exists() {
        return Some(Vec::new());
    }
    let mut git = Command::new("git");
    // The repository's own settings could otherwise have a program run, or something fetched.
    git.args(["-c", "core.fsmonitor=false", "-c", "protocol.allow=never"]);
    git.env("GIT_NO_LAZY_FETCH", "1");
    // A hook's variables may be about another repository. Named like this, it may also be another user's.
    git.env("GIT_DIR", git_folder).env("GIT_WORK_TREE", root).env_remove("GIT_INDEX_FILE");
    git.args(["ls-files", "-z", "--recurse-submodules"]).current_dir(folder).stdin(Stdio::null());
    let output = git.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).split_terminator('\0').map(Into::into).collect())
}
