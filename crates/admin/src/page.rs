//! Serves the web page, whose files are compiled into the binary.

use axum::Router;
use axum::http::HeaderName;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
    X_FRAME_OPTIONS,
};
use axum::routing::{MethodRouter, get};

/// Only our own files run or load. With no trusted type, the browser refuses to turn any string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(HeaderName, &str); 7] = [
    (CONTENT_SECURITY_POLICY, POLICY),
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (X_FRAME_OPTIONS, "DENY"),
    (REFERRER_POLICY, "no-referrer"),
    (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    // After an upgrade, a browser must not mix old modules with new ones.
    (CACHE_CONTROL, "no-cache"),
];

macro_rules! files {
    ($($name:literal,)*) => { &[$(($name, include_str!(concat!("../web/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files![
    "api.js",
    "logo.svg",
    "main.js",
    "pages/bindings.js",
    "pages/channels.js",
    "pages/connections.js",
    "pages/consumers.js",
    "pages/definitions.js",
    "pages/exchanges.js",
    "pages/explain.js",
    "pages/limits.js",
    "pages/login.js",
    "pages/map.js",
    "pages/overview.js",
    "pages/policies.js",
    "pages/queues.js",
    "pages/retained.js",
    "pages/sessions.js",
    "pages/tap.js",
    "pages/users.js",
    "pages/vhosts.js",
    "parts/bindings.js",
    "parts/channels.js",
    "parts/consumers.js",
    "parts/deletion.js",
    "parts/depth.js",
    "parts/graph.js",
    "parts/message.js",
    "parts/names.js",
    "parts/permissions.js",
    "parts/rules.js",
    "router.js",
    "sections.js",
    "session.js",
    "shell.js",
    "style/content.css",
    "style/controls.css",
    "style/graphics.css",
    "style/shell.css",
    "style/theme.css",
    "ui/chart.js",
    "ui/dialog.js",
    "ui/dom.js",
    "ui/form.js",
    "ui/format.js",
    "ui/history.js",
    "ui/icons.js",
    "ui/layout.js",
    "ui/live.js",
    "ui/page.js",
    "ui/pairs.js",
    "ui/table.js",
    "ui/theme.js",
];

/// The page at `/` and its files under `/web/`. They hold no data, so they need no login.
pub(crate) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let index = Router::new().route("/", file("index.html", include_str!("../web/index.html")));
    FILES.iter().fold(index, |router, &(name, text)| router.route(&format!("/web/{name}"), file(name, text)))
}

fn file<S: Clone + Send + Sync + 'static>(name: &str, text: &'static str) -> MethodRouter<S> {
    let content_type = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    get(async move || (HEADERS, [(CONTENT_TYPE, content_type)], text))
}
