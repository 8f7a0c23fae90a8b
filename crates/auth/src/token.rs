//! JSON Web Tokens as passwords, with RabbitMQ's scopes as permissions.

use std::sync::Arc;

use crossmq_core::{Account, Grant, Right, Timestamp, User};
use jsonwebtoken::Validation;
use jsonwebtoken::errors::ErrorKind;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value;

use crate::keys::Keys;

const MAX_TOKEN_BYTES: usize = 64 << 10;
/// How far the issuer's clock may be ahead of ours.
const CLOCK_SKEW_SECONDS: u64 = 30;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TokenSettings {
    /// The path or URL of a JWKS document. Empty to accept no tokens.
    pub keys: String,
    /// Whom to trust for that URL. Empty for the public authorities.
    pub ca_file: String,
    /// Must be in `aud`. With a dot behind it, it is the prefix of our scopes.
    pub audience: String,
    /// Must be `iss`, unless it is empty.
    pub issuer: String,
    pub username_claim: String,
    pub scope_claim: String,
}

impl Default for TokenSettings {
    fn default() -> Self {
        Self {
            keys: String::new(),
            ca_file: String::new(),
            audience: "crossmq".into(),
            issuer: String::new(),
            username_claim: "sub".into(),
            scope_claim: "scope".into(),
        }
    }
}

pub struct Tokens {
    settings: TokenSettings,
    keys: Arc<Keys>,
}

/// A JSON object in base64 starts like this, and a signed token has three parts.
pub(crate) fn is_token(password: &[u8]) -> bool {
    password.starts_with(b"ey") && password.split(|&byte| byte == b'.').count() == 3 && password.len() > 40
}

impl Tokens {
    /// `None` if the settings name no keys.
    pub fn new(settings: TokenSettings) -> Result<Option<Self>, String> {
        if settings.keys.is_empty() {
            return Ok(None);
        } else if settings.audience.is_empty() {
            return Err("the audience is empty".into());
        }
        Ok(Some(Self { keys: Keys::new(&settings.keys, &settings.ca_file)?, settings }))
    }

    pub(crate) async fn verify(&self, token: &[u8]) -> Result<User, String> {
        self.claims(token)
            .await
            .and_then(|claims| self.settings.user(&claims))
            .map_err(|cause| format!("bad token: {cause}"))
    }

    async fn claims(&self, token: &[u8]) -> Result<Value, String> {
        if token.len() > MAX_TOKEN_BYTES {
            return Err(format!("longer than {MAX_TOKEN_BYTES} bytes"));
        }
        let header = jsonwebtoken::decode_header(token).map_err(|_| "malformed, or not signed")?;
        let mut validation = Validation::new(header.alg);
        (validation.leeway, validation.validate_nbf) = (CLOCK_SKEW_SECONDS, true);
        validation.set_audience(&[&self.settings.audience]);
        validation.set_required_spec_claims(&["exp", "aud"]);
        if !self.settings.issuer.is_empty() {
            validation.set_issuer(&[&self.settings.issuer]);
            validation.required_spec_claims.insert("iss".into());
        }
        for key in self.keys.candidates(&header).await {
            match jsonwebtoken::decode(token, &key, &validation) {
                Ok(token) => return Ok(token.claims),
                Err(error) if *error.kind() == ErrorKind::InvalidSignature => {}
                Err(error) => return Err(format!("{:?}", error.to_string())),
            }
        }
        Err("no known key has signed it".into())
    }
}

impl TokenSettings {
    pub(crate) fn user(&self, claims: &Value) -> Result<User, String> {
        let Self { audience, username_claim, scope_claim, .. } = self;
        let name =
            claims[username_claim].as_str().ok_or_else(|| format!("it has no claim {username_claim:?}"))?;
        let expires_at = Timestamp((claims["exp"].as_f64().unwrap_or_default() * 1000.0) as u64);
        if expires_at <= Timestamp::now() {
            return Err("it has expired".into());
        }
        let listed = &claims[scope_claim];
        let texts = listed.as_array().map_or(std::slice::from_ref(listed), Vec::as_slice);
        let scopes = texts.iter().filter_map(Value::as_str).flat_map(str::split_whitespace);
        let (mut account, mut grants) = (Account { name: name.into(), ..Account::default() }, Vec::new());
        for scope in scopes.filter_map(|scope| scope.strip_prefix(audience.as_str())?.strip_prefix('.')) {
            let (right, place) = match scope.split_once(':') {
                Some(("configure", place)) => (Right::Configure, place),
                Some(("write", place)) => (Right::Write, place),
                Some(("read", place)) => (Right::Read, place),
                Some(("tag", tag)) => {
                    account.tags.push(tag.into());
                    continue;
                }
                _ => continue,
            };
            let place = place.replace(&format!("{{{username_claim}}}"), "{username}");
            grants.push(grant(right, &place).ok_or_else(|| format!("the scope {scope:?} is malformed"))?);
        }
        User::from_token(account, &grants, expires_at).map_err(|error| error.to_string())
    }
}

/// `VHOST/NAME` or `VHOST/NAME/KEY`.
fn grant(right: Right, place: &str) -> Option<Grant> {
    let (vhosts, names, keys) = match place.split('/').collect::<Vec<_>>()[..] {
        [vhosts, names] => (vhosts, names, "*"),
        [vhosts, names, keys] => (vhosts, names, keys),
        _ => return None,
    };
    Some(Grant { right, vhosts: expression(vhosts)?, names: expression(names)?, keys: expression(keys)? })
}

/// In a scope, `*` stands for any text, and the rest is percent-encoded.
fn expression(wildcard: &str) -> Option<String> {
    let literal = |part| Some(regex::escape(&percent_decode_str(part).decode_utf8().ok()?));
    let mut expression = wildcard.split('*').map(literal).collect::<Option<Vec<_>>>()?.join(".*");
    for variable in ["{username}", "{client_id}", "{vhost}"] {
        expression = expression.replace(&regex::escape(variable), variable);
    }
    Some(format!("^{expression}$"))
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::hmac;
    use aws_lc_rs::rand::SystemRandom;
    use aws_lc_rs::rsa::{self, KeySize};
    use aws_lc_rs::signature::{
        ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair, RSA_PKCS1_SHA256, RSA_PSS_SHA256,
    };
    use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
    use serde_json::json;

    use super::*;

    fn encode(bytes: impl AsRef<[u8]>) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(bytes)
    }

    fn token(algorithm: &str, sign: impl Fn(&[u8]) -> Vec<u8>) -> String {
        let claims = json!({"sub": "u", "aud": "crossmq", "exp": Timestamp::now().0 / 1000 + 600});
        let text =
            format!("{}.{}", encode(json!({"alg": algorithm}).to_string()), encode(claims.to_string()));
        format!("{text}.{}", encode(sign(text.as_bytes())))
    }

    #[tokio::test]
    async fn rsa_and_ec_tokens_need_the_private_half_of_a_listed_key() {
        let random = SystemRandom::new();
        let [rsa, other_rsa] = [(); 2].map(|()| rsa::KeyPair::generate(KeySize::Rsa2048).unwrap());
        let [ec, other_ec] =
            [(); 2].map(|()| EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap());
        let (public, point) =
            (rsa::PublicKeyComponents::<Vec<u8>>::from(rsa.public_key()), ec.public_key().as_ref());
        let document = json!({"keys": [
            {"kty": "RSA", "use": "sig", "n": encode(&public.n), "e": encode(&public.e)},
            {"kty": "EC", "crv": "P-256", "x": encode(&point[1..33]), "y": encode(&point[33..])},
        ]});
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("\u{feff}{document}\r\n")).unwrap();
        let settings = TokenSettings { keys: file.path().display().to_string(), ..TokenSettings::default() };
        let tokens = Tokens::new(settings).unwrap().unwrap();

        let by_rsa = |algorithm, key: &rsa::KeyPair| {
            token(algorithm, |text| {
                let padding = if algorithm == "RS256" { &RSA_PKCS1_SHA256 } else { &RSA_PSS_SHA256 };
                let mut signature = vec![0; key.public_modulus_len()];
                key.sign(padding, &random, text, &mut signature).unwrap();
                signature
            })
        };
        let by_ec =
            |key: &EcdsaKeyPair| token("ES256", |text| key.sign(&random, text).unwrap().as_ref().into());
        let by_secret = |secret: &[u8]| {
            token("HS256", |text| {
                hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), text).as_ref().into()
            })
        };
        for token in [by_rsa("RS256", &rsa), by_rsa("PS256", &rsa), by_ec(&ec)] {
            assert_eq!(&*tokens.verify(token.as_bytes()).await.unwrap().name, "u");
        }
        for token in [by_rsa("RS256", &other_rsa), by_ec(&other_ec), by_secret(point), by_secret(&public.n)] {
            let refusal = tokens.verify(token.as_bytes()).await.unwrap_err();
            assert_eq!(refusal, "bad token: no known key has signed it");
        }
    }
}
