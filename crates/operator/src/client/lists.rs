//! Lists that are read whole and at once, not through a watch.

use kube::{Api, Client, api::ListParams};
use kubelet_access_api::KubeletAccessReceipt;
use kubelet_access_engine::{Index, Kind, text::mention};

use super::{
    cluster::fetch,
    failure::Failure,
    pages::Pages,
    undecoded::{Watched, decode},
};

/// The ClusterRoles and their bindings. It fails on one that cannot be decoded, which may hide a holder.
pub(crate) async fn read_cluster_rbac(client: &Client) -> Result<Index, Failure> {
    let mut index = Index::default();
    // Bindings come last, since they are the easiest to add in the meantime.
    for kind in [Kind::ClusterRole, Kind::ClusterRoleBinding] {
        let mut pages = Pages::of(client, Watched::Input(kind));
        while let Some(page) = pages.next().await? {
            for json in page {
                let undecodable =
                    |(key, cause)| Failure::new(&format!("read {}", mention(key)), cause);
                index.insert(decode(kind, json.get()).map_err(undecodable)?);
            }
        }
    }
    Ok(index)
}

/// Without their CRD there are none.
pub(crate) async fn read_receipts(client: &Client) -> Result<Vec<KubeletAccessReceipt>, Failure> {
    let api = Api::<KubeletAccessReceipt>::all(client.clone());
    // While its cache is filling, an API server refuses a list that has no limit.
    let (mut params, mut receipts) = (ListParams::default().limit(500), Vec::new());
    while let Some(page) = fetch("list kubeletaccessreceipts", api.list(&params)).await? {
        receipts.extend(page.items);
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            break;
        }
    }
    Ok(receipts)
}
