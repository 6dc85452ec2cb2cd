//! Remembers who was known to violate, in little enough text to keep in a report.

use std::{borrow::Borrow, collections::BTreeSet, fmt};

use kubelet_access_api::{Subject, Subresource};

use crate::model::names::digest;

/// Past this many, the text holds one sum of the holders' digests in place of their list.
const LISTED: usize = 256;

/// The holders that violate policy through one role, and the subresources by which they do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Violators {
    subresources: BTreeSet<Subresource>,
    holders: Holders,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Holders {
    Each(BTreeSet<u64>),
    Sum(u64),
}

impl Default for Holders {
    fn default() -> Self {
        Self::Each(BTreeSet::new())
    }
}

/// How the violators of a role go beyond earlier ones.
#[derive(Debug, PartialEq, Eq)]
pub struct Growth {
    newcomers: BTreeSet<u64>,
    /// Those that nobody held against policy before.
    pub subresources: Vec<Subresource>,
    /// The holders differ, but too little was remembered to say how.
    pub unidentified: bool,
}

impl Growth {
    /// Whether any holder is known to be new.
    pub fn has_newcomers(&self) -> bool {
        !self.newcomers.is_empty()
    }

    /// Whether this violator did not violate before.
    pub fn is_newcomer(&self, subject: &Subject) -> bool {
        self.newcomers.contains(&identity(subject))
    }
}

fn identity(subject: &Subject) -> u64 {
    let namespace = subject.namespace.as_deref().unwrap_or_default();
    digest([&subject.kind.to_string(), namespace, &subject.name])
}

fn sum(digests: impl IntoIterator<Item = u64>) -> u64 {
    digests.into_iter().fold(0, u64::wrapping_add)
}

impl Violators {
    pub(crate) fn new(
        subresources: BTreeSet<Subresource>,
        subjects: impl Iterator<Item = impl Borrow<Subject>>,
    ) -> Self {
        Self {
            subresources,
            holders: Holders::Each(subjects.map(|it| identity(it.borrow())).collect()),
        }
    }

    /// Reads a report's `violatorDigest`. Text that is not one means that nobody was known.
    pub fn parse(text: &str) -> Self {
        let hex = |digits: &str| u64::from_str_radix(digits, 16).ok();
        let parse = || {
            let (subresources, holders) = text.split_once(':')?;
            let holders = match holders.strip_prefix("sum=") {
                Some(sum) => Holders::Sum(hex(sum)?),
                None => Holders::Each(holders.split(',').map(hex).collect::<Option<_>>()?),
            };
            let subresources = subresources.split(',').filter_map(|name| name.parse().ok());
            Some(Self { subresources: subresources.collect(), holders })
        };
        parse().unwrap_or_default()
    }

    /// Whether nobody is known to violate policy through the role.
    pub fn is_empty(&self) -> bool {
        self.subresources.is_empty()
    }

    /// How the violators of a `current` evaluation go beyond these.
    pub fn growth(&self, current: &Self) -> Growth {
        let (newcomers, unidentified) = match (&self.holders, &current.holders) {
            (Holders::Each(known), Holders::Each(all)) => (all - known, false),
            // If one holder came and none left, the difference of the sums is its digest.
            (Holders::Sum(before), Holders::Each(all)) => {
                let added = sum(all.iter().copied()).wrapping_sub(*before);
                let found = all.get(&added).copied();
                (BTreeSet::from_iter(found), added != 0 && found.is_none() && !all.is_empty())
            }
            (known, all @ Holders::Sum(_)) => (BTreeSet::new(), known != all),
        };
        let subresources = current.subresources.difference(&self.subresources).copied().collect();
        Growth { newcomers, subresources, unidentified }
    }
}

impl fmt::Display for Violators {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return Ok(());
        }
        let subresources: Vec<_> = self.subresources.iter().map(Subresource::to_string).collect();
        let holders = match &self.holders {
            Holders::Each(all) if all.len() <= LISTED => {
                all.iter().map(|digest| format!("{digest:x}")).collect::<Vec<_>>().join(",")
            }
            Holders::Each(all) => format!("sum={:x}", sum(all.iter().copied())),
            Holders::Sum(sum) => format!("sum={sum:x}"),
        };
        write!(f, "{}:{holders}", subresources.join(","))
    }
}

#[cfg(test)]
mod tests {
    use kubelet_access_api::Holder;

    use super::*;

    fn users(names: std::ops::Range<usize>) -> Vec<Holder> {
        let violates = vec![Subresource::Proxy];
        names
            .map(|n| Holder {
                name: format!("u{n}"),
                violates: violates.clone(),
                ..Default::default()
            })
            .collect()
    }

    fn violators(holders: &[Holder]) -> Violators {
        let subresources = holders.iter().flat_map(|holder| &holder.violates).copied().collect();
        Violators::new(subresources, holders.iter().map(Holder::subject))
    }

    fn after_a_restart(holders: &[Holder]) -> Violators {
        Violators::parse(&violators(holders).to_string())
    }

    /// The names of those among `now` who are new, and the rest of the growth.
    fn since(before: &Violators, now: &[Holder]) -> (Vec<String>, Vec<Subresource>, bool) {
        let growth = before.growth(&violators(now));
        let newcomers = now.iter().filter(|holder| growth.is_newcomer(&holder.subject()));
        let names = newcomers.map(|holder| holder.name.clone()).collect();
        (names, growth.subresources, growth.unidentified)
    }

    #[test]
    fn one_more_holder_is_named_after_a_restart_however_many_there_were() {
        for known in [0, 1, LISTED, LISTED + 1, 5000] {
            let now = users(0..known + 1);
            let before = after_a_restart(&now[..known]);
            assert_eq!(since(&before, &now[..known]), Default::default());
            assert_eq!(since(&before, &now).0, [format!("u{known}")]);
        }
    }

    #[test]
    fn a_swap_among_very_many_holders_is_not_passed_over() {
        assert!(since(&after_a_restart(&users(0..1000)), &users(1..1001)).2);
    }

    #[test]
    fn a_holder_that_leaves_is_no_growth_but_a_new_subresource_is() {
        let before = after_a_restart(&users(0..2));
        let mut now = users(0..1);
        assert_eq!(since(&before, &now), Default::default());
        now[0].violates.push(Subresource::Checkpoint);
        assert_eq!(since(&before, &now).1, [Subresource::Checkpoint]);
    }

    #[test]
    fn the_stored_form_stays_readable() {
        let stored = Violators::parse("proxy:9d5c85b2e59df32c");
        assert_eq!(since(&stored, &users(0..1)), Default::default());
        assert!(Violators::parse("proxy:not a digest").is_empty());
    }
}
