//! The keys that sign tokens: a JWKS document from a file, or from a URL that is asked again as keys rotate.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{Algorithm, DecodingKey, Header};
use parking_lot::RwLock;
use ureq::http::Uri;

use crate::{http_agent, read};

const MAX_AGE: Duration = Duration::from_secs(300);
/// Anybody can present a token with an unknown key id, so that asks the URL no more often than this.
const RETRY_AFTER: Duration = Duration::from_secs(5);
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_DOCUMENT_BYTES: u64 = 1 << 20;

#[derive(Clone)]
struct Key {
    id: Option<String>,
    algorithm: Option<Algorithm>,
    key: DecodingKey,
}

pub(crate) struct Keys {
    known: RwLock<Vec<Key>>,
    remote: Option<(ureq::Agent, Uri)>,
    asked_at: Arc<tokio::sync::Mutex<Option<Instant>>>,
}

impl Keys {
    /// A file is read now, and a URL is asked when the first token comes.
    pub(crate) fn new(place: &str, ca_file: &str) -> Result<Arc<Self>, String> {
        let (known, remote) = match place.contains("://") {
            true => (Vec::new(), Some((http_agent(ca_file)?, trusted_url(place)?))),
            false => (parse(&read(place)?).map_err(|cause| format!("{place}: {cause}"))?, None),
        };
        Ok(Arc::new(Self { known: known.into(), remote, asked_at: Arc::default() }))
    }

    /// Those that may have signed a token with this header.
    pub(crate) async fn candidates(self: &Arc<Self>, header: &Header) -> Vec<DecodingKey> {
        let found = self.find(header);
        let (turn, patience) = match &self.remote {
            None => return found,
            Some(_) if found.is_empty() => (Some(self.asked_at.clone().lock_owned().await), RETRY_AFTER),
            Some(_) => (self.asked_at.clone().try_lock_owned().ok(), MAX_AGE),
        };
        if let Some(mut asked_at) = turn.filter(|at| at.is_none_or(|at| at.elapsed() > patience)) {
            let keys = self.clone();
            _ = tokio::task::spawn_blocking(move || {
                keys.refresh();
                *asked_at = Some(Instant::now());
            })
            .await;
        }
        self.find(header)
    }

    fn find(&self, header: &Header) -> Vec<DecodingKey> {
        let fits = |key: &&Key| {
            (header.kid.is_none() || key.id.is_none() || key.id == header.kid)
                && key.algorithm.is_none_or(|only| only == header.alg)
                && key.key.family().algorithms().contains(&header.alg)
        };
        self.known.read().iter().filter(fits).map(|key| key.key.clone()).collect()
    }

    /// While the URL fails, the keys that it last gave stay good.
    fn refresh(&self) {
        let Some((agent, url)) = &self.remote else { return };
        let fetch = || {
            let request = agent.get(url).config().timeout_global(Some(FETCH_TIMEOUT)).build();
            request.call()?.body_mut().with_config().limit(MAX_DOCUMENT_BYTES).read_to_vec()
        };
        match fetch().map_err(|error| error.to_string()).and_then(|document| parse(&document)) {
            Ok(keys) => *self.known.write() = keys,
            Err(cause) => tracing::warn!(host = url.host(), "cannot fetch the token keys: {cause:?}"),
        }
    }
}

fn trusted_url(url: &str) -> Result<Uri, String> {
    let url: Uri = url.parse().map_err(|error| format!("bad URL: {error}"))?;
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    match url.scheme_str() {
        Some("https") => Ok(url),
        Some("http") if is_local => Ok(url),
        _ => Err("the URL of the keys must be https, unless it is on this machine".into()),
    }
}

/// Keys for encryption, and of types that we do not know, are passed over (RFC 7517, section 5).
fn parse(document: &[u8]) -> Result<Vec<Key>, String> {
    let document: serde_json::Value = serde_json::from_slice(document).map_err(|error| error.to_string())?;
    let key = |value: &serde_json::Value| {
        let jwk: Jwk = serde_json::from_value(value.clone()).ok()?;
        let algorithm = value["alg"].as_str().map(str::parse).transpose().ok()?;
        let signs = jwk.common.public_key_use.as_ref().is_none_or(|used| *used == PublicKeyUse::Signature);
        let key = DecodingKey::from_jwk(&jwk).ok().filter(|_| signs)?;
        Some(Key { id: jwk.common.key_id, algorithm, key })
    };
    let keys: Vec<_> = document["keys"].as_array().into_iter().flatten().filter_map(key).collect();
    if keys.is_empty() { Err("not a JWKS document with a signing key".into()) } else { Ok(keys) }
}
