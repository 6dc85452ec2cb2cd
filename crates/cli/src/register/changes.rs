//! What has changed between two registers.

use std::collections::{BTreeMap, BTreeSet};

use super::model::{Changes, Cluster, Register, Row};

pub(super) fn changes(earlier: &Register, now: &Register) -> Changes {
    // A cluster may go by another name in somebody else's kubeconfig.
    let are_single = earlier.clusters.len() == 1 && now.clusters.len() == 1;
    let key = |name: &str| if are_single { String::new() } else { name.to_owned() };
    let read = |register: &Register| {
        let clusters = register.clusters.iter().filter(|it| it.totals.is_some());
        BTreeMap::from_iter(clusters.map(|it| (key(&it.name), it.complete)))
    };
    let (read_then, read_now) = (read(earlier), read(now));
    let only_in =
        |these: &Register, those: &Register, counts: &dyn Fn(&String) -> bool| -> Vec<Row> {
            let known =
                BTreeSet::from_iter(those.holders.iter().map(|it| (key(&it.cluster), &it.subject)));
            let is_new = |it: &&Row| {
                counts(&key(&it.cluster)) && !known.contains(&(key(&it.cluster), &it.subject))
            };
            these.holders.iter().filter(is_new).cloned().collect()
        };
    let known =
        BTreeSet::from_iter(earlier.exceptions.iter().map(|it| (key(&it.cluster), &it.name)));
    let new_exceptions = (now.exceptions.iter()).filter(|it| {
        read_then.contains_key(&key(&it.cluster)) && !known.contains(&(key(&it.cluster), &it.name))
    });
    let is_whole = |it: &Cluster| {
        [&read_then, &read_now].iter().all(|read| read.get(&key(&it.name)) == Some(&true))
    };
    let not_compared = earlier.clusters.iter().chain(&now.clusters).filter(|it| !is_whole(it));
    // A holder that could not be read has lost nothing.
    let mut lost = only_in(earlier, now, &|cluster| read_now.get(cluster) == Some(&true));
    let routes =
        BTreeMap::from_iter(now.indirect.iter().map(|it| ((key(&it.cluster), &it.subject), it)));
    let route_of =
        |row: &Row| routes.get(&(key(&row.cluster), &row.subject)).map(|it| (*it).clone());
    let mut can_regain = Vec::from_iter(lost.iter().filter_map(route_of));
    can_regain.sort_by_cached_key(|it| (it.cluster.clone(), it.subject.clone()));
    can_regain.dedup_by(|a, b| (&a.cluster, &a.subject) == (&b.cluster, &b.subject));
    lost.retain(|row| route_of(row).is_none());
    Changes {
        since: earlier.generated_at,
        gained: only_in(now, earlier, &|cluster| read_then.contains_key(cluster)),
        lost,
        can_regain,
        new_exceptions: new_exceptions.cloned().collect(),
        not_compared: Vec::from_iter(BTreeSet::from_iter(not_compared.map(|it| it.name.clone()))),
    }
}
