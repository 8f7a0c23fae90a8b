//! Tells the operator's own web pages from those of other sites, for WebSocket and HTTP alike.

use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

/// A site as a browser names it in `Origin`: scheme, host, and the port unless it is the usual one.
#[derive(Clone, PartialEq, Eq)]
pub struct Origin {
    scheme: String,
    authority: String,
}

impl FromStr for Origin {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.to_ascii_lowercase();
        let is_host = |host: &str| {
            !host.is_empty()
                && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:[]".contains(&byte))
        };
        match text.strip_suffix('/').unwrap_or(&text).split_once("://") {
            Some((scheme, authority)) if is_host(authority) => {
                let usual_port = if scheme == "https" { ":443" } else { ":80" };
                let authority = authority.strip_suffix(usual_port).unwrap_or(authority);
                Ok(Self { scheme: scheme.into(), authority: authority.into() })
            }
            _ => Err(r#"expected an origin such as "https://app.example.com", without a path or wildcard"#),
        }
    }
}

impl fmt::Debug for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}://{}", self.scheme, self.authority)
    }
}

impl Origin {
    /// Whoever owns a name can point it at this machine, which nobody can do with an address or `localhost`.
    fn can_be_rebound(&self) -> bool {
        let authority = &self.authority;
        let host = authority
            .rsplit_once(':')
            .filter(|_| !authority.ends_with(']'))
            .map_or(&authority[..], |parts| parts.0);
        let is_ipv6 = host.starts_with('[') && host.trim_matches(['[', ']']).parse::<Ipv6Addr>().is_ok();
        !(host == "localhost" || is_ipv6 || host.parse::<Ipv4Addr>().is_ok())
    }
}

/// Whether a request with these `Origin` and `Host` headers may come from a page of another site.
///
/// A browser leaves `Origin` out when a page reads from its own host. Over TLS the browser has checked the
/// host's name against our certificate, so the name is not a rebound one.
pub(crate) fn is_foreign(origin: Option<&str>, host: &str, over_tls: bool, allowed: &[Origin]) -> bool {
    let scheme = if over_tls { "https" } else { "http" };
    let Ok(own) = format!("{scheme}://{host}").parse::<Origin>() else { return true };
    let is_rebound = !over_tls && own.can_be_rebound();
    match origin.map(str::parse::<Origin>) {
        Some(Ok(page)) => !allowed.contains(&page) && (page != own || is_rebound),
        Some(Err(_)) => true,
        None => is_rebound && !allowed.iter().any(|page| page.authority == own.authority),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_own_and_allowed_pages_are_trusted() {
        let allowed = ["HTTPS://App.example:443/".parse().unwrap()];
        for (origin, host, over_tls, foreign) in [
            (Some("http://localhost:1"), "LocalHost:1", false, false),
            (Some("http://[::1]:1"), "[::1]:1", false, false),
            (Some("http://[::1]"), "[::1]:80", false, false),
            (Some("http://192.0.2.7:1"), "192.0.2.7:1", false, false),
            (Some("https://app.example"), "broker.example:1", false, false),
            (Some("https://broker.example:1"), "broker.example:1", true, false),
            (None, "127.0.0.1:1", false, false),
            (None, "app.example", false, false),
            (None, "broker.example:1", true, false),
            (Some("http://localhost:2"), "localhost:1", false, true),
            (Some("http://app.example"), "localhost:1", false, true),
            (Some("https://app.example.net"), "localhost:1", true, true),
            (Some("http://broker.example:1"), "broker.example:1", true, true),
            (Some("http://rebound.example:1"), "rebound.example:1", false, true),
            (Some("null"), "localhost:1", false, true),
            (None, "rebound.example:1", false, true),
            (None, "127.0.0.1.example", false, true),
            (None, "", false, true),
        ] {
            assert_eq!(is_foreign(origin, host, over_tls, &allowed), foreign, "{origin:?} at {host}");
        }
    }
}
