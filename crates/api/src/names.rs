//! Kubernetes' rules for names.

use crate::{Subject, SubjectKind};

/// What most objects may be called, Nodes and ServiceAccounts among them.
pub fn is_subdomain(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(is_dns_word)
}

/// What a namespace may be called.
pub fn is_namespace(name: &str) -> bool {
    name.len() <= 63 && is_dns_word(name)
}

fn is_dns_word(word: &str) -> bool {
    !word.is_empty()
        && word.trim_matches('-') == word
        && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

impl Subject {
    /// Who authenticates under `username`: a ServiceAccount if one can have it, or else a User.
    pub fn of_username(username: &str) -> Self {
        match username.strip_prefix("system:serviceaccount:").and_then(|it| it.split_once(':')) {
            Some((namespace, name)) if is_namespace(namespace) && is_subdomain(name) => {
                let namespace = Some(namespace.into());
                Self { kind: SubjectKind::ServiceAccount, namespace, name: name.into() }
            }
            _ => Self { kind: SubjectKind::User, namespace: None, name: username.into() },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_username_is_an_account_only_if_one_can_have_it() {
        let account = Subject::of_username("system:serviceaccount:a-1:b.c");
        assert_eq!(account.to_string(), "ServiceAccount a-1/b.c");
        for rest in ["a", "a:", ":b", "A:b", "a.a:b", "-a:b", "a:b-", "a:b:c", "a:b_c", "a:b..c"] {
            let username = format!("system:serviceaccount:{rest}");
            assert_eq!(Subject::of_username(&username).to_string(), format!("User {username}"));
        }
    }
}
