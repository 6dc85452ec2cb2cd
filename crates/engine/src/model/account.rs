//! ServiceAccounts and their long-lived tokens.

use kubelet_access_agents::Data;
use serde::Deserialize;
use serde_json::Value;

use super::decode::{Invalid, Labels, nullable, parse, string_map};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Account {
    pub automounts: bool,
    /// The Secrets that it lists and that are named as its own tokens are.
    pub token_secrets: Vec<String>,
}

impl Account {
    pub(crate) fn decode(json: &str, name: &str) -> Result<Self, Invalid> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Wire {
            automount_service_account_token: Option<bool>,
            #[serde(default, deserialize_with = "nullable")]
            secrets: Vec<Reference>,
        }
        #[derive(Deserialize)]
        struct Reference {
            #[serde(default)]
            name: String,
        }
        let Wire { automount_service_account_token, secrets } = parse(json)?;
        Ok(Self {
            automounts: automount_service_account_token.unwrap_or(true),
            token_secrets: secrets
                .into_iter()
                .map(|it| it.name)
                .filter(|secret| is_named_as_a_token(secret, name))
                .collect(),
        })
    }
}

/// `ACCOUNT-token`, or that with the random ending which Kubernetes used to add. An account may also
/// list Secrets that hold some other token, such as a registry's.
pub(crate) fn is_named_as_a_token(secret: &str, account: &str) -> bool {
    const RANDOM_LETTERS: &str = "bcdfghjklmnpqrstvwxz2456789";
    // Kubernetes cuts the stem of a generated name to this length.
    const LONGEST_STEM: usize = 58;
    let stem = format!("{account}-token-");
    let ending = secret.strip_prefix(&stem[..stem.floor_char_boundary(LONGEST_STEM)]);
    secret == format!("{account}-token")
        || ending.is_some_and(|it| it.len() == 5 && it.chars().all(|c| RANDOM_LETTERS.contains(c)))
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Secret {
    /// The ServiceAccount whose token it holds. Its metadata is enough to tell.
    pub token_owner: Option<String>,
    /// Only a manifest shows this.
    pub data: Option<Data>,
}

impl Secret {
    pub(crate) fn decode(json: &str) -> Result<Self, Invalid> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Wire {
            metadata: Marks,
            r#type: Option<String>,
            #[serde(default)]
            data: Value,
            #[serde(default)]
            string_data: Value,
        }
        #[derive(Deserialize)]
        struct Marks {
            #[serde(default, deserialize_with = "string_map")]
            annotations: Labels,
        }
        let Wire { mut metadata, r#type, data, string_data } = parse(json)?;
        let is_token = r#type.is_none_or(|it| it == "kubernetes.io/service-account-token");
        let token_owner =
            metadata.annotations.remove("kubernetes.io/service-account.name").filter(|_| is_token);
        let data = Data::of_secret(&data, &string_data).filter(|_| token_owner.is_none());
        Ok(Self { token_owner, data })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_names_of_an_accounts_own_tokens_count() {
        let long = "a".repeat(60);
        for (secret, account, expected) in [
            ("agent-token", "agent", true),
            ("agent-token-x7k2p", "agent", true),
            (&format!("{}x7k2p", &long[..58]), &long, true),
            ("agent-token-admin", "agent", false),
            ("agent-registry-token", "agent", false),
            ("github-token", "agent", false),
            ("agent-dockercfg-x7k2p", "agent", false),
        ] {
            assert_eq!(is_named_as_a_token(secret, account), expected, "{secret}");
        }
    }
}
