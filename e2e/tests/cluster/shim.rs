//! Trouble between the operator and the API server.

use std::{
    fs,
    io::{self, BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    process::{Child, Stdio},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use kubelet_access_e2e::*;
use serde_json::{Value, json};

/// The operator's kubeconfig, with one value changed.
pub fn kubeconfig_with(cluster: &Cluster, path: &str, value: Value) -> String {
    let config =
        fs::read_to_string(cluster.kubeconfig_of("kubelet-access", "kubelet-access")).unwrap();
    cluster.write("changed.conf", with(config.parse().unwrap(), path, value).to_string())
}

/// Stands between the operator and `kubectl proxy`, and answers for the API server when told to.
pub struct Shim {
    proxy: Child,
    url: String,
    state: Arc<Mutex<ShimState>>,
}

#[derive(Default)]
struct ShimState {
    status: Option<u16>,
    refused: usize,
    open: Vec<TcpStream>,
}

impl Shim {
    pub fn start(cluster: &Cluster) -> Self {
        let kubeconfig = cluster.kubeconfig_of("kubelet-access", "kubelet-access");
        let mut proxy = cluster.command("kubectl");
        proxy
            .args(["proxy", "--port=0", "--kubeconfig", &kubeconfig])
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut proxy = proxy.spawn().unwrap();
        let greeting =
            BufReader::new(proxy.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let upstream = greeting.rsplit(' ').next().unwrap().to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let shim = Self {
            proxy,
            url: format!("http://{}", listener.local_addr().unwrap()),
            state: Arc::default(),
        };
        let state = shim.state.clone();
        thread::spawn(move || {
            listener.incoming().flatten().for_each(|client| _ = relay(client, &upstream, &state))
        });
        shim
    }

    /// An operator that reaches the cluster through it.
    pub fn operator<'a>(&self, cluster: &'a Cluster) -> Operator<'a> {
        let kubeconfig =
            kubeconfig_with(cluster, "clusters.0.cluster", json!({"server": self.url}));
        cluster.spawn_operator_with(cluster.command(program()), &kubeconfig, "")
    }

    pub fn refused(&self) -> usize {
        self.state.lock().unwrap().refused
    }

    /// Cuts every connection, and answers new ones with `status`, or with `None` passes them on.
    pub fn answer(&self, status: Option<u16>) {
        let mut state = self.state.lock().unwrap();
        state.status = status;
        state.open.drain(..).for_each(|stream| _ = stream.shutdown(Shutdown::Both));
    }

    /// Cuts every connection, and keeps new ones waiting until `meanwhile` is over.
    pub fn stall(&self, meanwhile: impl FnOnce()) {
        let mut state = self.state.lock().unwrap();
        state.open.drain(..).for_each(|stream| _ = stream.shutdown(Shutdown::Both));
        meanwhile();
    }
}

fn relay(mut client: TcpStream, upstream: &str, state: &Mutex<ShimState>) -> io::Result<()> {
    let mut state = state.lock().unwrap();
    if let Some(status) = state.status {
        state.refused += 1;
        client.set_read_timeout(Some(Duration::from_secs(1)))?;
        _ = client.read(&mut [0; 65536])?;
        return write!(
            client,
            "HTTP/1.1 {status} No\r\nconnection: close\r\ncontent-length: 2\r\n\r\nno"
        );
    }
    let server = TcpStream::connect(upstream)?;
    state.open.push(client.try_clone()?);
    for (mut from, mut to) in [(client.try_clone()?, server.try_clone()?), (server, client)] {
        thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
    }
    Ok(())
}

impl Drop for Shim {
    fn drop(&mut self) {
        _ = self.proxy.kill();
        _ = self.proxy.wait();
    }
}
