//! ServiceAccounts and their long-lived tokens.

use serde::Deserialize;

use super::decode::{Invalid, Labels, nullable, parse, string_map};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Account {
    pub automounts: bool,
    /// The Secrets that it lists and whose names suggest a token.
    pub token_secrets: Vec<String>,
}

impl Account {
    pub(crate) fn decode(json: &str) -> Result<Self, Invalid> {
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
                .filter(|name| name.contains("token"))
                .collect(),
        })
    }
}

/// The ServiceAccount whose token a Secret holds. Its metadata is enough to tell.
pub(crate) fn token_owner(json: &str) -> Result<Option<String>, Invalid> {
    #[derive(Deserialize)]
    struct Wire {
        metadata: Marks,
        r#type: Option<String>,
    }
    #[derive(Deserialize)]
    struct Marks {
        #[serde(default, deserialize_with = "string_map")]
        annotations: Labels,
    }
    let Wire { mut metadata, r#type } = parse(json)?;
    let is_token = r#type.is_none_or(|it| it == "kubernetes.io/service-account-token");
    Ok(metadata.annotations.remove("kubernetes.io/service-account.name").filter(|_| is_token))
}
