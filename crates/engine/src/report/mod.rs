//! A verdict and its remedy as a report, and the form in which that is stored.

pub(crate) mod assessment;
pub(crate) mod holders;
pub(crate) mod stored;
pub(crate) mod violators;
