//! Reads Kubernetes manifests as kubectl would, remembers where everything stood, and edits them
//! in place.

mod bounds;
mod documents;
mod edit;
mod manifest;
mod origin;
mod outline;
mod placeholder;
mod plain;
mod problem;
mod save;
mod secrets;
mod source;
mod tracked;
mod walk;
mod yaml;

pub use bounds::{Bounds, repository_root};
pub use edit::{Draft, Edit};
pub use manifest::{Content, Manifest};
pub use origin::{Excerpt, Origin};
pub use problem::{Position, Problem};
pub use save::NotSaved;
pub use secrets::secret_spans;
pub use source::Source;
pub use walk::{Found, Walk, belongs_to_a_tool, find, has_manifest_name};
