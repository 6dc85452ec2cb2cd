//! How the operator runs.

use std::path::PathBuf;

/// How the operator runs.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Where to serve metrics and health, as `HOST:PORT` or `:PORT`. Without one it is the loopback
    /// address, on port 8080 if that is free.
    pub listen: Option<String>,
    /// Whether metrics name roles, which shows whoever can reach them where exec is to be had.
    pub names_roles_in_metrics: bool,
    /// The most roles to narrow in any one minute.
    pub narrowings_per_minute: usize,
    /// A folder with `tls.crt`, `tls.key` and `token`. With one, audit events are received.
    pub audit_credentials: Option<PathBuf>,
    /// Where to receive them.
    pub audit_listen: String,
    /// The names under which the API server calls kubelets, beside the usual ones.
    pub api_server_users: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: None,
            names_roles_in_metrics: false,
            narrowings_per_minute: 10,
            audit_credentials: None,
            audit_listen: ":8443".into(),
            api_server_users: Vec::new(),
        }
    }
}
