//! Works out from a container's configuration what it calls on the kubelet.
//!
//! Reduce a pod's spec to a [`Pod`], or a custom resource to a [`Resource`], and `read` it among its
//! [`Surroundings`]. That gives [`Facts`] for each container. Whatever could not be read or understood is
//! a doubt among them, so facts with no doubt are complete. There is no I/O, and nothing of RBAC.
//!
//! Each module imports only from those before it: `text`, `facts`, `catalogue`, `pod`, `load`, `scrape`,
//! `resources`, `readers`, `read`, `reroute`.

mod catalogue;
mod facts;
mod load;
mod pod;
mod read;
mod readers;
mod reroute;
mod resources;
mod scrape;
mod text;

pub use catalogue::{image_matches, repository};
pub use facts::{Call, Certificate, ChartValue, Facts, Route};
pub use load::Objects;
pub use pod::{
    Pod,
    data::Data,
    spec::{ContainerSpec, VolumeSpec},
};
pub use read::Surroundings;
pub use reroute::{KubeletTls, Refusal, Rerouting, may_need_rerouting, reroute, reroute_alloy};
pub use resources::{Resource, kind::ResourceKind};
pub use text::lenient::{nullable, string_map, strings};
