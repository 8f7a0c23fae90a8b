//! Calls the management API, and turns its refusals into advice.

use std::io::{BufRead, BufReader, Read};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::time::Duration;

use anyhow::{Error, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Args;
use crossmq_core::DEFAULT_VHOST;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value as Json;
use ureq::http::{Method, Request, Response, StatusCode, Uri};

use super::failure::Exit;
use super::output::{print, print_json};
use crate::Config;

const DEFAULT_URL: &str = "http://127.0.0.1:15672";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

// The daemon takes every `CROSSMQ_` variable for a setting, so these have another prefix.
#[derive(Args)]
#[command(next_help_heading = "For commands that talk to a running broker")]
pub(super) struct Options {
    /// Its HTTP port [default: that of --config, or http://127.0.0.1:15672]
    #[arg(long, global = true, env = "CROSSMQCTL_URL", hide_env_values = true)]
    url: Option<String>,
    /// Who logs in
    #[arg(
        short = 'u',
        long = "user",
        value_name = "USER",
        global = true,
        env = "CROSSMQCTL_USER",
        default_value = "guest"
    )]
    login: String,
    /// Prefer the variable: others on this machine can see a command's options [default: guest]
    #[arg(long, global = true, env = "CROSSMQCTL_PASSWORD", hide_env_values = true)]
    password: Option<String>,
    /// PEM certificates to trust for https, instead of the public authorities
    #[arg(long, value_name = "FILE", global = true, env = "CROSSMQCTL_CA_FILE")]
    ca_file: Option<String>,
    /// The virtual host [default: /, but lists and definitions cover all]
    #[arg(long, global = true, env = "CROSSMQCTL_VHOST")]
    vhost: Option<String>,
    /// How long a call may take, or how long `tap` watches [default: 60s, but `tap` goes on]
    #[arg(long, value_name = "TIME", global = true, value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
    /// Print JSON instead of tables
    #[arg(long, global = true)]
    json: bool,
}

pub(super) struct Api {
    agent: ureq::Agent,
    url: String,
    options: Options,
}

/// The names of a path under `/api/`, not yet encoded.
type Names<'a> = &'a [&'a str];
type Query<'a> = &'a [(&'a str, &'a str)];

impl Api {
    pub(super) fn new(options: Options, config: Option<&Path>) -> Result<Self> {
        let url = match (options.url.as_deref().map(str::trim).filter(|url| !url.is_empty()), config) {
            (Some(url), _) => checked(url)?,
            (None, Some(_)) => url_of(&Config::load(config)?)?,
            (None, None) => DEFAULT_URL.into(),
        };
        let agent =
            crossmq_auth::http_agent(options.ca_file.as_deref().unwrap_or_default()).map_err(Error::msg)?;
        Ok(Self { agent, url, options })
    }

    pub(super) fn wants_json(&self) -> bool {
        self.options.json
    }

    /// Prints `json`, or what `text` makes of it for people.
    pub(super) fn show(&self, json: &Json, text: impl FnOnce(&Json) -> String) -> Result<()> {
        if self.wants_json() { print_json(json) } else { print(text(json)) }
    }

    pub(super) fn chosen_timeout(&self) -> Option<Duration> {
        self.options.timeout
    }

    fn timeout(&self) -> Duration {
        self.chosen_timeout().unwrap_or(DEFAULT_TIMEOUT)
    }

    pub(super) fn chosen_vhost(&self) -> Option<&str> {
        self.options.vhost.as_deref()
    }

    pub(super) fn vhost(&self) -> &str {
        self.chosen_vhost().unwrap_or(DEFAULT_VHOST)
    }

    pub(super) fn get(&self, path: Names, query: Query) -> Result<Json> {
        self.call(Method::GET, path, query, Vec::new())
    }

    pub(super) fn put(&self, path: Names, body: &Json) -> Result<()> {
        self.call(Method::PUT, path, &[], body.to_string().into()).map(drop)
    }

    pub(super) fn post(&self, path: Names, body: &Json) -> Result<Json> {
        self.call(Method::POST, path, &[], body.to_string().into())
    }

    pub(super) fn delete(&self, path: Names, query: Query) -> Result<()> {
        self.call(Method::DELETE, path, query, Vec::new()).map(drop)
    }

    /// Asks the liveness check, which is outside `/api/` and takes no login.
    pub(super) fn check_health(&self) -> Result<()> {
        let request = Request::get(format!("{}/health", self.url)).body(Vec::new())?;
        let (head, mut body) = self.exchange(request, Some(self.timeout()))?.into_parts();
        match head.status {
            StatusCode::OK => Ok(()),
            StatusCode::SERVICE_UNAVAILABLE => {
                Err(Exit::Unhealthy.because(body.read_to_string().unwrap_or_default().trim()))
            }
            status => Err(self.refusal(status, None, &[])),
        }
    }

    /// The objects of an endless answer, one a line. It breaks off at a timeout that the user chose.
    pub(super) fn stream(
        &self,
        path: Names,
        query: Query,
    ) -> Result<impl Iterator<Item = Result<Json>> + use<'_>> {
        let lines = BufReader::new(self.send(Method::GET, path, query, Vec::new(), self.chosen_timeout())?)
            .split(b'\n');
        Ok(lines
            .filter(|line| !line.as_ref().is_ok_and(Vec::is_empty))
            .map(|line| self.parse(&line.map_err(|error| self.unreachable(error))?)))
    }

    /// `Null` for an answer without a body.
    fn call(&self, method: Method, path: Names, query: Query, body: Vec<u8>) -> Result<Json> {
        let mut reader = self.send(method, path, query, body, Some(self.timeout()))?;
        let mut answer = Vec::new();
        reader.read_to_end(&mut answer).map_err(|error| self.unreachable(error))?;
        if answer.is_empty() { Ok(Json::Null) } else { self.parse(&answer) }
    }

    fn send(
        &self,
        method: Method,
        path: Names,
        query: Query,
        body: Vec<u8>,
        limit: Option<Duration>,
    ) -> Result<impl Read + use<>> {
        // A path that ends in an empty name would mean all of them.
        if path.contains(&"") {
            return Err(Exit::Usage.because("a name is empty"));
        }
        let Options { login, password, .. } = &self.options;
        let credentials =
            BASE64_STANDARD.encode(format!("{login}:{}", password.as_deref().unwrap_or("guest")));
        let encode = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
        let names: Vec<_> = path.iter().map(|name| encode(name)).collect();
        let query: Vec<_> = query.iter().map(|(name, value)| format!("{name}={}", encode(value))).collect();
        let request = Request::builder()
            .method(method)
            .uri(format!("{}/api/{}?{}", self.url, names.join("/"), query.join("&")).trim_end_matches('?'))
            .header("authorization", format!("Basic {credentials}"))
            .header("content-type", "application/json")
            .body(body)?;
        let (head, mut body) = self.exchange(request, limit)?.into_parts();
        if head.status.is_success() {
            return Ok(body.into_reader());
        }
        let answer = serde_json::from_slice(&body.read_to_vec().unwrap_or_default()).unwrap_or(Json::Null);
        Err(self.refusal(head.status, answer["reason"].as_str(), path))
    }

    /// Without a `limit`, only the answer's body may take for ever.
    fn exchange(&self, request: Request<Vec<u8>>, limit: Option<Duration>) -> Result<Response<ureq::Body>> {
        let patience = Some(self.timeout());
        let request = self.agent.configure_request(request).http_status_as_error(false);
        let request = request.timeout_global(limit).timeout_connect(patience).timeout_recv_response(patience);
        self.agent.run(request.build()).map_err(|error| self.unreachable(error))
    }

    fn parse(&self, answer: &[u8]) -> Result<Json> {
        serde_json::from_slice(answer).map_err(|_| self.unreachable("the answer is not JSON"))
    }

    fn unreachable(&self, cause: impl std::fmt::Display) -> Error {
        let url = &self.url;
        Exit::Unreachable.because(format!(
            "cannot reach the management API at {url}: {cause}; start the broker, or set --url or CROSSMQCTL_URL"
        ))
    }

    fn refusal(&self, status: StatusCode, reason: Option<&str>, path: Names) -> Error {
        let user = &self.options.login;
        match (status.as_u16(), reason) {
            (_, None) => self.unreachable(format_args!("something else answers with {status}")),
            (401, Some("Not_Authorized")) => Exit::Refused
                .because(format!("the login as {user:?} was refused; set --user and CROSSMQCTL_PASSWORD")),
            (401 | 403, Some(reason)) => Exit::Refused.because(format!(
                "{reason}; ask an administrator for the tag or permission that {user:?} lacks"
            )),
            (404, Some("Not Found")) => Exit::NotFound.because(format!(
                "not found: {}; check the name and --vhost with `crossmq list`",
                path.join(" > ")
            )),
            (404, Some(reason)) => Exit::NotFound.because(reason),
            (400, Some("vhost_or_user_not_found")) => Exit::NotFound
                .because("no such user or vhost; see `crossmq list users` and `crossmq list vhosts`"),
            (503, Some(reason)) => Exit::Unhealthy.because(reason),
            (_, Some(reason)) => Exit::Failed.because(reason),
        }
    }
}

/// In a path, the default exchange goes by another name.
pub(super) fn in_path(exchange: &str) -> &str {
    if exchange.is_empty() { "amq.default" } else { exchange }
}

/// Its errors do not quote the URL, which may hold a password.
fn checked(url: &str) -> Result<String> {
    if url.contains('@') {
        return Err(Exit::Usage.because("the URL holds a login; use --user and CROSSMQCTL_PASSWORD instead"));
    }
    match url.parse::<Uri>() {
        Ok(uri) if matches!(uri.scheme_str(), Some("http" | "https")) && uri.query().is_none() => {
            Ok(url.trim_end_matches('/').trim_end_matches("/api").into())
        }
        _ => Err(Exit::Usage.because(format!("the URL must look like {DEFAULT_URL}"))),
    }
}

fn url_of(config: &Config) -> Result<String> {
    let http = &config.http.listening;
    let Some(&(mut address)) = http.listen.0.first().filter(|_| http.enabled) else {
        return Err(Exit::Usage.because("this configuration has no plain HTTP port; set --url"));
    };
    match address {
        SocketAddr::V4(_) if address.ip().is_unspecified() => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        SocketAddr::V6(_) if address.ip().is_unspecified() => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    Ok(format!("http://{address}"))
}
