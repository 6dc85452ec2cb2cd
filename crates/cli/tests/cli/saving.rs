//! How `fix --write` replaces files, and what a crash or a failure leaves.

use std::{fs, os::unix::fs::PermissionsExt};

use tempfile::TempDir;

use crate::support::*;

const FIX: &str = "kubelet-access fix . --reconfigure --split --write";

/// Each file has one scraper's role and the other's configuration, so no order of the two is safe by itself.
fn crossed() -> TempDir {
    let half = |role, holder| granted(role, "nodes/proxy") + &prometheus(holder, &detouring());
    folder_with(&[("a.yaml", &half("a", "b")), ("b.yaml", &half("b", "a"))])
}

/// `fault` is in the terms of `strace -e inject`.
fn with_fault(folder: &TempDir, fault: &str, command: &str) -> Ran {
    shell(folder, &format!("exec strace -o /dev/null -e inject=/^rename:{fault} {command}"))
}

#[track_caller]
fn assert_safe_and_resumable(folder: &TempDir) {
    let both = read(folder, "a.yaml") + &read(folder, "b.yaml");
    for (role, configuration) in [("a.yaml", "b.yaml"), ("b.yaml", "a.yaml")] {
        let needed = if read(folder, configuration).contains("/proxy/metrics") {
            "nodes/proxy"
        } else {
            "nodes/metrics"
        };
        assert!(read(folder, role).contains(needed), "{role} lacks {needed}:\n{both}");
    }
    let again = shell(folder, FIX);
    let scan = shell(folder, "kubelet-access scan .");
    assert_eq!((again.code, &*scan.stdout), (0, "No violations in 2 roles.\n"), "{again:?}");
}

#[test]
fn wherever_a_crash_stops_the_writes_no_scraper_is_broken() {
    let mut crashes = 0;
    loop {
        let folder = crossed();
        let ran = with_fault(&folder, &format!("error=EIO:signal=KILL:when={}", crashes + 1), FIX);
        assert_safe_and_resumable(&folder);
        if ran.code == 0 {
            break;
        }
        crashes += 1;
    }
    // The grants, the configurations and the removals, in each of two files.
    assert_eq!(crashes, 6);
}

#[test]
fn ctrl_c_lets_the_writes_finish() {
    let folder = crossed();
    assert_eq!(with_fault(&folder, "signal=INT:when=1", FIX).code, 130);
    assert_eq!(shell(&folder, "kubelet-access scan .").code, 0);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
}

#[test]
fn a_failed_write_is_undone_or_else_the_changed_files_are_named() {
    let (folder, before) = (crossed(), read(crossed(), "a.yaml"));
    assert_contains(&with_fault(&folder, "error=EIO:when=4", FIX).stderr, "No file was changed");
    assert_eq!(read(&folder, "a.yaml"), before);

    let ran = with_fault(&folder, "error=EIO:when=4+", FIX);
    assert_eq!(ran.code, 2);
    assert_contains(
        &ran.stderr,
        "could not be put back: ./a.yaml, ./b.yaml. Run the command again",
    );
    assert_safe_and_resumable(&folder);
}

#[test]
fn a_grant_in_a_deployer_comes_before_the_configuration() {
    let deployer = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: a}\nspec:\n  path: app\n";
    let app = granted("agent", "nodes/proxy") + &prometheus("agent", &detouring());
    let folder = folder_with(&[("z.yaml", deployer), ("app/a.yaml", &app)]);
    let fix = "kubelet-access fix . --reconfigure --write -o flux";
    with_fault(&folder, "error=EIO:signal=KILL:when=3", fix);
    let (patched, moved) = (read(&folder, "z.yaml"), read(&folder, "app/a.yaml"));
    assert!(patched.contains("nodes/metrics") && !patched.contains("remove"), "{patched}");
    assert!(!moved.contains("/proxy/metrics"), "{moved}");
    assert_eq!((shell(&folder, fix).code, shell(&folder, "kubelet-access scan .").code), (0, 0));
}

#[test]
fn a_read_only_file_is_refused() {
    let folder = folder_with(&[("a.yaml", AGENT)]);
    fs::set_permissions(folder.path().join("a.yaml"), PermissionsExt::from_mode(0o444)).unwrap();
    let ran = run_in(&folder, "fix . --write --grant pods", "");
    assert_eq!((ran.code, &*read(&folder, "a.yaml")), (2, AGENT));
    assert_contains(&ran.stderr, "a.yaml: was not written: it is read-only");
}

#[test]
fn a_file_keeps_its_acl_and_gets_none_from_its_folder() {
    // As Linux stores `user::rw-, user:1234:rw-, group::---, mask::rw-, other::---`.
    let entries = [
        (1_u16, 6_u16, u32::MAX),
        (2, 6, 1234),
        (4, 0, u32::MAX),
        (16, 6, u32::MAX),
        (32, 0, u32::MAX),
    ];
    let bytes = entries.map(|(tag, rights, id)| {
        [&tag.to_le_bytes()[..], &rights.to_le_bytes(), &id.to_le_bytes()].concat()
    });
    let acl = [2_u32.to_le_bytes().into(), bytes.concat()].concat();
    for (holder, name) in [("a.yaml", "system.posix_acl_access"), (".", "system.posix_acl_default")]
    {
        let folder = folder_with(&[("a.yaml", AGENT)]);
        xattr::set(folder.path().join(holder), name, &acl)
            .expect("this test needs a file system with ACLs");
        let rights = || {
            let file = folder.path().join("a.yaml");
            (
                xattr::get(&file, "system.posix_acl_access").unwrap(),
                file.metadata().unwrap().permissions(),
            )
        };
        let before = rights();
        assert_eq!(run_in(&folder, "fix . --write --grant pods", "").code, 0);
        assert_eq!(rights(), before, "{name}");
    }
}
