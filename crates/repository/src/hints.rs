//! Quick looks at a document's text. The items of a list share one text, so each look is taken once.

use std::{collections::BTreeMap, ptr};

use kubelet_access_manifests::Origin;

use crate::{
    grants::{self, Spelled},
    nested,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Hint {
    Template,
    Rbac,
    Grant,
    Script,
}

/// About the latest document.
#[derive(Default)]
pub(crate) struct Hints {
    document: Option<Origin>,
    known: BTreeMap<Hint, bool>,
    is_searched: bool,
}

impl Hints {
    fn turn_to(&mut self, origin: &Origin) {
        if !self.document.as_ref().is_some_and(|it| ptr::eq(it.text(), origin.text())) {
            *self = Self { document: Some(origin.clone()), ..Self::default() };
        }
    }

    pub(crate) fn has(&mut self, origin: &Origin, hint: Hint) -> bool {
        self.turn_to(origin);
        let text = origin.text();
        *self.known.entry(hint).or_insert_with(|| match hint {
            Hint::Template => text.contains("{{") || text.contains("{%"),
            Hint::Rbac => nested::may_be_in(text),
            Hint::Grant => grants::may_be_in(text),
            Hint::Script => grants::may_be_scripted(text),
        })
    }

    /// The grants that the document spells out, unless they have been asked for before.
    pub(crate) fn new_grants(&mut self, origin: &Origin) -> Vec<Spelled> {
        self.turn_to(origin);
        let was_searched = std::mem::replace(&mut self.is_searched, true);
        if was_searched { Vec::new() } else { grants::in_text(origin) }
    }
}
