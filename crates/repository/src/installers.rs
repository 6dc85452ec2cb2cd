//! Files that are not read as manifests: those of tools that install charts, and text in other languages.

use std::path::Path;

use kubelet_access_manifests::Origin;

use crate::{
    gap::{Gap, GapKind, Reach},
    grants,
    layout::Installer,
    render::{
        omission::Omission,
        places::{Tree, document, text},
    },
    unit::Unit,
};

/// Searches a file for grants.
pub(crate) fn read_text(tree: &Tree, path: &Path) -> Unit {
    let mut unit = Unit::default();
    if grants::is_prose(path) {
        return unit;
    }
    match tree.texts.open_text(path) {
        Ok(source) => {
            unit.remarks
                .spelled
                .extend(source.map(Origin::of_text).iter().flat_map(grants::in_text));
        }
        Err(problem) => unit.remarks.gaps.push(Gap::in_file(GapKind::UnreadGrant, problem)),
    }
    unit
}

/// `key` is the file past any links.
pub(crate) fn read_installer(
    tree: &Tree,
    installer: Installer,
    key: &Path,
    namespace: Option<&str>,
) -> Unit {
    let (why, reach) = match installer {
        Installer::Fleet => {
            ("Fleet's settings and overlays are not followed", reach_of_fleet(tree, key))
        }
        Installer::Helmfile => ("Helmfile is not run", Reach::Everything),
        // As any chart that nothing deploys, it is taken to be installed with no flags.
        Installer::PackagedChart => (
            "packaged charts are not opened",
            Reach::of_deployment(Some(namespace.unwrap_or("default").into()), None, Vec::new()),
        ),
    };
    let mut unit = read_text(tree, &tree.show(key));
    unit.remarks.gaps.push(Omission::from(why).into_gap(&tree.label(key), false, reach));
    Unit { holds_something: true, ..unit }
}

/// It changes the files in its folder, and may install a chart.
fn reach_of_fleet(tree: &Tree, file: &Path) -> Reach {
    let settings = document(tree.open(file)).unwrap_or_default();
    let namespace = text(&settings["namespace"]).or(text(&settings["defaultNamespace"]));
    if namespace.is_none() && !settings["helm"].is_null() {
        return Reach::Everything;
    }
    let texts = Vec::from_iter(tree.open(file).map(Origin::of_text));
    Reach::of_deployment(namespace.map(Into::into), file.parent().map(Into::into), texts)
}
