//! ServiceAccounts and their long-lived tokens.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{
    account::{Account, is_named_as_a_token},
    kind::Kind,
    object::Key,
};

#[derive(Default)]
pub(crate) struct ServiceAccounts {
    pub(super) by_key: BTreeMap<Key, Account>,
    /// False for manifests, which may well leave an account to be created elsewhere.
    pub(super) are_all_known: bool,
    /// Each long-lived token's Secret, with the name of its ServiceAccount.
    pub(super) token_secrets: BTreeMap<Key, String>,
}

impl ServiceAccounts {
    fn get(&self, namespace: &str, name: &str) -> Option<&Account> {
        let key =
            Key { kind: Kind::ServiceAccount, namespace: namespace.into(), name: name.into() };
        self.by_key.get(&key)
    }

    pub(crate) fn is_missing(&self, namespace: &str, name: &str) -> bool {
        self.are_all_known && self.get(namespace, name).is_none()
    }

    pub(crate) fn automounts(&self, namespace: &str, name: &str) -> bool {
        self.get(namespace, name).is_none_or(|account| account.automounts)
    }

    /// The account whose token a Secret holds. For a Secret that was not read, its name may tell.
    pub(crate) fn owner_of_token<'a>(
        &'a self,
        namespace: &str,
        secret: &'a str,
    ) -> Option<&'a str> {
        let key = Key { kind: Kind::Secret, namespace: namespace.into(), name: secret.into() };
        let by_name = || {
            let (account, _) = secret.rsplit_once("-token")?;
            (self.get(namespace, account).is_some() && is_named_as_a_token(secret, account))
                .then_some(account)
        };
        self.token_secrets.get(&key).map(String::as_str).or_else(by_name)
    }

    /// The names of the Secrets that hold a token of the account, sorted.
    pub(crate) fn token_secrets(&self, namespace: &str, name: &str) -> Vec<&str> {
        let listed = self.get(namespace, name).into_iter().flat_map(|it| &it.token_secrets);
        let first = Key { kind: Kind::Secret, namespace: namespace.into(), name: String::new() };
        let seen = (self.token_secrets.range(first..))
            .take_while(|(key, _)| key.namespace == namespace)
            .filter(|(_, owner)| *owner == name)
            .map(|(key, _)| &key.name);
        let names: BTreeSet<_> = listed.chain(seen).map(String::as_str).collect();
        names.into_iter().collect()
    }
}
