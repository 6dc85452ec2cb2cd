//! `fix` reads a repository again after each trial of an edit. Only what the edit touches is rendered again.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc};

use crate::{
    outputs::Order,
    pointer::Inputs,
    render::{Rendering, texts::Contents},
};

/// For each recipe, its renderings with the edits that each was made with.
type Kept = BTreeMap<String, Vec<(Contents, Rendering)>>;

/// `None` where nothing is read twice.
#[derive(Clone, Default)]
pub struct Renderings(Option<Rc<RefCell<Kept>>>);

impl Renderings {
    /// An empty store, which keeps each rendering.
    pub fn kept() -> Self {
        Self(Some(Rc::default()))
    }

    pub(crate) fn find(&self, order: &Order) -> Option<Rendering> {
        let kept = self.0.as_ref()?.borrow();
        let mut candidates = kept.get(&format!("{:?}", order.recipe))?.iter();
        let fitting = candidates.find(|(edits, rendering)| *edits == edits_in(order, rendering));
        fitting.map(|(_, rendering)| rendering.clone())
    }

    pub(crate) fn keep(&self, order: &Order, rendering: &Rendering) {
        if let Some(kept) = &self.0 {
            let entry = (edits_in(order, rendering), rendering.clone());
            kept.borrow_mut().entry(format!("{:?}", order.recipe)).or_default().push(entry);
        }
    }
}

fn edits_in(order: &Order, rendering: &Rendering) -> Contents {
    let inputs = Inputs { chart_files: rendering.chart_files.clone(), ..order.inputs() };
    order.tree.texts.edits_to(inputs.files())
}
