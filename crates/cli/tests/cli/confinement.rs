//! Nothing outside the repository is read or written, and nothing is left behind.

use std::{fs, os::unix::fs::symlink, path::Path};

use tempfile::TempDir;

use crate::support::*;

const CHART_FILE: (&str, &str) =
    ("repo/chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");

/// `repo` has these files, and beside it lie some that must stay unread.
fn beside_private_files(files: &[(&str, &str)]) -> TempDir {
    let (clean, wide) = (granted("clean", "pods"), granted("private", "nodes/proxy"));
    let private = [
        ("private/x.env", "A=private\n"),
        ("private/a.yaml", &*wide),
        ("repo/clean.yaml", &*clean),
    ];
    folder_with(&[files, &private].concat())
}

/// Fails if the command, or any program that it starts, opens a file in the folder `private`.
fn traced(folder: &Path, line: &str) -> Ran {
    let trace = tempfile::NamedTempFile::new().unwrap();
    let strace =
        format!("strace -f -y -o {} -e trace=open,openat,openat2 -z", trace.path().display());
    let ran = shell(folder, &format!("{strace} kubelet-access {line}"));
    let trace = fs::read_to_string(trace).unwrap();
    assert_contains(&trace, "clean.yaml");
    let opened = Vec::from_iter(trace.lines().filter(|line| line.contains("/private/")));
    assert_eq!(opened, [""; 0], "{line}");
    ran
}

#[test]
fn no_field_of_a_kustomization_leads_out() {
    for fields in [
        "configMapGenerator: [{name: a, envs: ['[/../../../../../../../../PRIVATE/x.env']}]",
        "configMapGenerator: [{name: a, envs: [../../private/x.env]}]",
        "secretGenerator: [{name: a, files: ['a=PRIVATE/x.env']}]",
        "patchesStrategicMerge: ['[/../../../../../../../../PRIVATE/a.yaml']",
        "patches: [{path: '{/../../../../../../../../PRIVATE/a.yaml'}]",
        "resources: [PRIVATE/a.yaml]",
        "resources: [../.git/private/a.yaml]",
        "transformers: ['{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}, path: PRIVATE/a.yaml}']",
    ] {
        let folder =
            beside_private_files(&[("repo/app/a", ""), ("repo/.git/private/a.yaml", VELERO)]);
        let fields = fields.replace("PRIVATE", folder.path().join("private").to_str().unwrap());
        fs::write(folder.path().join("repo/app/kustomization.yaml"), &fields).unwrap();
        let ran = traced(&folder.path().join("repo"), "scan .");
        assert_eq!(ran.code, 2, "{fields}: {ran:?}");
    }
}

#[test]
fn no_link_leads_out_with_or_without_git() {
    for (link, target) in [
        ("chart/templates/a.yaml", "../../../private/a.yaml"),
        ("chart/values.yaml", "../../private/a.yaml"),
        ("chart/charts", "../../private"),
        ("a.yaml", "../private/a.yaml"),
        ("a.sh", "../private/a.yaml"),
        ("folder", "../private"),
    ] {
        for has_git in [false, true] {
            let folder = beside_private_files(&[CHART_FILE, ("repo/chart/templates/b.txt", "")]);
            let repo = folder.path().join("repo");
            symlink(target, repo.join(link)).unwrap();
            has_git.then(|| tool(&repo, "git init --quiet"));
            let ran = traced(&repo, "fix . --write --grant none");
            assert_eq!(ran.code, 2, "{link}: {ran:?}");
            assert_eq!(read(&folder, "private/a.yaml"), granted("private", "nodes/proxy"));
        }
    }
}

#[test]
fn without_git_the_root_is_the_working_directory_or_else_the_path() {
    let folder = beside_private_files(&[(
        "repo/kustomization.yaml",
        "resources: [clean.yaml, ../private/a.yaml]",
    )]);
    assert_eq!(run_with_tools(&folder, "scan repo").code, 1);
    let elsewhere = TempDir::new().unwrap();
    assert_eq!(traced(elsewhere.path(), &format!("scan {}/repo", folder.path().display())).code, 2);
}

#[test]
fn a_repository_cannot_have_git_run_a_program() {
    let folder = repository_with(&[("a.yaml", VELERO)]);
    assert_eq!(shell(&folder, "git config core.fsmonitor 'touch ran; false'").code, 0);
    assert_eq!(
        (run_in(&folder, "scan .", "").code, folder.path().join("ran").exists()),
        (1, false)
    );
    shell(&folder, "git ls-files");
    assert!(
        folder.path().join("ran").exists(),
        "the setting does nothing, so this test shows nothing"
    );
}

#[test]
fn copies_are_private_and_go_when_the_command_is_interrupted() {
    for (signal, code) in [("INT", 130), ("TERM", 143), ("HUP", 129)] {
        // It stands in for a helm that is still at work when the signal comes.
        let helm = format!(
            "#!/bin/sh\nstat -c %a . >\"$TMPDIR/../mode\"\nkill -{signal} $PPID\nexec sleep 60\n"
        );
        let folder = folder_with(&[CHART_FILE, ("bin/helm", &helm)]);
        let line = "chmod +x bin/helm; mkdir tmp; PATH=$PWD/bin:$PATH TMPDIR=$PWD/tmp exec kubelet-access scan repo";
        let ran = shell(&folder, line);
        assert_eq!((ran.code, &*read(&folder, "mode")), (code, "700\n"), "{ran:?}");
        assert_eq!(fs::read_dir(folder.path().join("tmp")).unwrap().count(), 0);
    }
}
