//! The files that a container's mounts give it.

use std::borrow::Cow;

use wildmatch::WildMatch;

use super::Loader;
use crate::{
    pod::{
        setup::{Mount, Source, Volume, absolute},
        spec::Item,
    },
    text::{holes::has_hole, url::origin},
};

/// Even an empty file takes work, and may include itself.
const COST_OF_A_FILE: usize = 1 << 10;

#[derive(Clone)]
pub(crate) struct File<'a> {
    pub path: String,
    pub text: Cow<'a, str>,
    /// Such as "ConfigMap a (key b)".
    pub place: String,
}

/// What lies at the paths that a pattern matches.
#[derive(Default)]
pub(crate) struct Found<'a> {
    pub files: Vec<File<'a>>,
    /// Where more may lie, such as "Secret a, which was not read".
    pub unread: Vec<String>,
}

impl File<'_> {
    pub(crate) fn folder(&self) -> &str {
        self.path.rsplit_once('/').map_or("", |(folder, _)| folder)
    }
}

fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|segment| !segment.is_empty())
}

fn is_within(path: &str, folder: &str) -> bool {
    let mut path = segments(path);
    segments(folder).all(|segment| path.next() == Some(segment))
}

/// A path in which `*` and `?` match within a segment. A last segment `**` matches all below.
struct Pattern<'a>(Vec<&'a str>);

impl Pattern<'_> {
    /// The segments that are left once `path` has been matched.
    fn after(&self, path: &str) -> Option<&[&str]> {
        let mut rest = &self.0[..];
        for segment in segments(path) {
            rest = match rest {
                ["**"] => rest,
                [first, rest @ ..] if WildMatch::new(first).matches(segment) => rest,
                _ => return None,
            };
        }
        Some(rest)
    }

    fn matches(&self, path: &str) -> bool {
        matches!(self.after(path), Some([] | ["**"]))
    }
}

impl Mount {
    /// Where a path within the volume appears in the container, if it does.
    fn place_of(&self, in_volume: &str) -> Option<String> {
        let in_volume = absolute(in_volume, "");
        let rest = in_volume.strip_prefix(self.sub_path.trim_end_matches('/'))?;
        is_within(&in_volume, &self.sub_path).then(|| absolute(&format!("./{rest}"), &self.path))
    }
}

impl<'a> Loader<'a> {
    pub(crate) fn working_dir(&self) -> String {
        self.working_dir.clone()
    }

    /// The mount that a path lies in, and that no other hides.
    pub(crate) fn mount_of(&self, path: &str) -> Option<&'a Mount> {
        let around = self.setup.mounts.iter().filter(|mount| is_within(path, &mount.path));
        around.max_by_key(|mount| mount.path.len())
    }

    /// Looks for files, and raises no doubt. It passes over volumes that are no ConfigMap or Secret.
    pub(crate) fn find(&self, pattern: &str) -> Found<'a> {
        let pattern = Pattern(segments(pattern).collect());
        let mut found = Found::default();
        for mount in &self.setup.mounts {
            if let Volume::Objects(objects) = &mount.volume
                && pattern.after(&mount.path).is_some()
            {
                objects.iter().for_each(|(source, items)| {
                    self.find_in(mount, source, items, &pattern, &mut found);
                });
            }
        }
        found
    }

    fn find_in(
        &self,
        mount: &Mount,
        source: &'a Source,
        items: &'a [Item],
        pattern: &Pattern<'_>,
        found: &mut Found<'a>,
    ) {
        let entries = self.entries(source);
        let mut keys = Vec::from_iter(items.iter().map(|item| (&*item.key, &*item.path)));
        match entries {
            _ if !items.is_empty() => {}
            Some(entries) => keys.extend(entries.keys().map(|key| (&**key, &**key))),
            // Any key may be there, so take the one that the pattern asks for.
            None if mount.sub_path != "/" => keys.push(("", &mount.sub_path)),
            None => keys.extend(pattern.after(&mount.path).and_then(|it| Some(("", *it.first()?)))),
        }
        for (key, in_volume) in keys {
            let Some(path) = mount.place_of(in_volume) else { continue };
            let is_visible = self.mount_of(&path).is_some_and(|it| std::ptr::eq(it, mount));
            if !is_visible || !pattern.matches(&path) {
                continue;
            }
            let place = match source {
                Source::Resource(_) => format!("its {key}"),
                _ => format!("{source} (key {key})"),
            };
            match entries.and_then(|all| all.get(key)?.as_deref()) {
                Some(text) => found.files.push(File { path, text: text.into(), place }),
                None => found.unread.push(format!("{source}, which was not read")),
            }
        }
    }

    /// What the program gets if it loads this name or pattern, which may be a URL too.
    pub(crate) fn try_load(&mut self, name: &str, folder: &str) -> Found<'a> {
        let unread = |source: String| Found { files: Vec::new(), unread: vec![source] };
        if name.contains("://") {
            return unread(self.quote(&origin(name)));
        }
        if has_hole(name) {
            return unread(format!("a file whose name comes from {}", self.holes.source(name)));
        }
        let path = absolute(name, folder);
        let Found { files, mut unread } = self.find(&path);
        let is_pattern = path.contains(['*', '?']);
        let shown = || self.quote(&path);
        match self.mount_of(&path).map(|mount| &mount.volume) {
            // Two sources of one volume cannot both have the file.
            _ if !is_pattern && !files.is_empty() => unread.clear(),
            Some(Volume::Objects(_)) if is_pattern && !path.contains('[') || !unread.is_empty() => {
            }
            Some(Volume::Objects(_)) => {
                unread.push(format!("{}, which its volume does not have", shown()))
            }
            Some(_) => unread.push(format!("{}, in a volume that is filled at run time", shown())),
            None if !files.is_empty() || !unread.is_empty() => {}
            None => unread.push(format!("{}, in its image", shown())),
        }
        let reached = Pattern(segments(&path).collect());
        let below = self
            .setup
            .mounts
            .iter()
            .filter(|it| !is_within(&path, &it.path) && reached.after(&it.path).is_some());
        for Mount { path, .. } in below.filter(|it| !matches!(it.volume, Volume::Objects(_))) {
            unread.push(format!("{path}, a volume that is filled at run time"));
        }
        Found { files: self.charge(files), unread }
    }

    /// The files that the program loads by this name. Whatever else it may load by it is a doubt.
    pub(crate) fn load(&mut self, name: &str, folder: &str) -> Vec<File<'a>> {
        let found = self.try_load(name, folder);
        self.accept(found)
    }

    pub(crate) fn accept(&mut self, Found { files, unread }: Found<'a>) -> Vec<File<'a>> {
        unread
            .into_iter()
            .for_each(|source| self.doubt(format!("loads configuration from {source}")));
        files
    }

    /// Those of `files` that are within the limit on work.
    pub(crate) fn charge(&mut self, mut files: Vec<File<'a>>) -> Vec<File<'a>> {
        files.retain(|file| self.spend(COST_OF_A_FILE + file.text.len()));
        files
    }
}
