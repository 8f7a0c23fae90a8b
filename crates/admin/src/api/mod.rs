//! Every call of the API: its method, its path under `/api/`, the tag that it takes, and its handler.

pub(crate) mod bindings;
mod channels;
mod checks;
mod connections;
mod consumers;
pub(crate) mod exchanges;
mod explain;
pub(crate) mod limits;
mod map;
mod messages;
pub(crate) mod node;
pub(crate) mod permissions;
pub(crate) mod policies;
pub(crate) mod queues;
mod retained;
mod sessions;
mod tap;
pub(crate) mod users;
pub(crate) mod vhosts;

use crossmq_core::PolicyKind::{Operator, Ordinary};
use crossmq_core::inspect::VhostView;

use crate::call::{Answer, Call};
use crate::definitions;
use crate::monitoring::metrics;
use crate::tag::Tag;
use crate::tag::Tag::{Administrator, Management, Monitoring, Policymaker};

pub(crate) type Handler = fn(&Call) -> Answer;

/// The first that fits is taken. A path that starts with a slash is not under `/api/`.
#[rustfmt::skip]
pub(crate) const ROUTES: &[(&str, &str, Tag, Handler)] = &[
    ("GET", "overview", Management, node::overview),
    ("GET", "cluster-name", Management, node::cluster_name),
    ("GET", "nodes", Monitoring, node::list),
    ("GET", "nodes/:node", Monitoring, node::get),
    ("GET", "health/checks/:check", Management, checks::named),
    ("GET", "health/checks/port-listener/:port", Management, checks::port),
    ("GET", "health/checks/protocol-listener/:protocols", Management, checks::protocols),
    ("GET", "healthchecks/node", Management, checks::named),
    ("GET", "aliveness-test/:vhost", Management, messages::aliveness),
    ("GET", "/metrics", Monitoring, metrics::totals),
    ("GET", "/metrics/per-object", Monitoring, metrics::per_object),

    ("GET", "definitions", Administrator, definitions::export),
    ("GET", "definitions/:vhost", Administrator, definitions::export),
    ("POST", "definitions", Administrator, definitions::import),
    ("POST", "definitions/:vhost", Administrator, definitions::import),

    ("GET", "vhosts", Management, vhosts::list),
    ("GET", "vhosts/:vhost", Administrator, vhosts::get),
    ("PUT", "vhosts/:vhost", Administrator, vhosts::declare),
    ("DELETE", "vhosts/:vhost", Administrator, vhosts::delete),

    ("GET", "whoami", Management, users::whoami),
    ("GET", "users", Administrator, users::list),
    ("GET", "users/without-permissions", Administrator, users::list_without_permissions),
    ("POST", "users/bulk-delete", Administrator, users::delete_many),
    ("GET", "users/:user", Administrator, users::get),
    ("PUT", "users/:user", Administrator, users::declare),
    ("DELETE", "users/:user", Administrator, users::delete),

    ("GET", "permissions", Administrator, permissions::list),
    ("GET", "users/:user/permissions", Administrator, permissions::list),
    ("GET", "vhosts/:vhost/permissions", Administrator, permissions::list),
    ("GET", "permissions/:vhost/:user", Administrator, permissions::get),
    ("PUT", "permissions/:vhost/:user", Administrator, permissions::grant),
    ("DELETE", "permissions/:vhost/:user", Administrator, permissions::revoke),
    ("GET", "topic-permissions", Administrator, permissions::list_topics),
    ("GET", "users/:user/topic-permissions", Administrator, permissions::list_topics),
    ("GET", "vhosts/:vhost/topic-permissions", Administrator, permissions::list_topics),
    ("GET", "topic-permissions/:vhost/:user", Administrator, permissions::get_topics),
    ("PUT", "topic-permissions/:vhost/:user", Administrator, permissions::grant_topics),
    ("DELETE", "topic-permissions/:vhost/:user", Administrator, permissions::revoke_topics),
    ("DELETE", "topic-permissions/:vhost/:user/:exchange", Administrator, permissions::revoke_topics),

    ("GET", "vhost-limits", Management, limits::list_for_vhosts),
    ("GET", "vhost-limits/:vhost", Management, limits::list_for_vhosts),
    ("PUT", "vhost-limits/:vhost/:limit", Administrator, limits::set),
    ("DELETE", "vhost-limits/:vhost/:limit", Administrator, limits::clear),
    ("GET", "user-limits", Management, limits::list_for_users),
    ("GET", "user-limits/:user", Management, limits::list_for_users),
    ("PUT", "user-limits/:user/:limit", Administrator, limits::set),
    ("DELETE", "user-limits/:user/:limit", Administrator, limits::clear),

    ("GET", "policies", Management, |call| policies::list(call, Ordinary)),
    ("GET", "policies/:vhost", Management, |call| policies::list(call, Ordinary)),
    ("GET", "policies/:vhost/:policy", Management, |call| policies::get(call, Ordinary)),
    ("PUT", "policies/:vhost/:policy", Policymaker, |call| policies::set(call, Ordinary)),
    ("DELETE", "policies/:vhost/:policy", Policymaker, |call| policies::clear(call, Ordinary)),
    ("GET", "operator-policies", Management, |call| policies::list(call, Operator)),
    ("GET", "operator-policies/:vhost", Management, |call| policies::list(call, Operator)),
    ("GET", "operator-policies/:vhost/:policy", Management, |call| policies::get(call, Operator)),
    ("PUT", "operator-policies/:vhost/:policy", Administrator, |call| policies::set(call, Operator)),
    ("DELETE", "operator-policies/:vhost/:policy", Administrator, |call| policies::clear(call, Operator)),
    ("GET", "parameters", Policymaker, definitions::parameters),
    ("GET", "global-parameters", Policymaker, |call| call.show(serde_json::json!([]))),

    ("GET", "exchanges", Management, exchanges::list),
    ("GET", "exchanges/:vhost", Management, exchanges::list),
    ("GET", "exchanges/:vhost/:exchange", Management, exchanges::get),
    ("PUT", "exchanges/:vhost/:exchange", Management, exchanges::declare),
    ("DELETE", "exchanges/:vhost/:exchange", Management, exchanges::delete),
    ("POST", "exchanges/:vhost/:exchange/publish", Management, messages::publish),

    ("GET", "queues", Management, queues::list),
    ("GET", "queues/detailed", Management, queues::list),
    ("GET", "queues/:vhost", Management, queues::list),
    ("GET", "queues/:vhost/:queue", Management, queues::get),
    ("PUT", "queues/:vhost/:queue", Management, queues::declare),
    ("DELETE", "queues/:vhost/:queue", Management, queues::delete),
    ("DELETE", "queues/:vhost/:queue/contents", Management, queues::purge),
    ("POST", "queues/:vhost/:queue/get", Management, messages::get),

    ("GET", "bindings", Management, bindings::list),
    ("GET", "bindings/:vhost", Management, bindings::list),
    ("GET", "exchanges/:vhost/:exchange/bindings/source", Management, bindings::list_from_exchange),
    ("GET", "exchanges/:vhost/:exchange/bindings/destination", Management, bindings::list_to_exchange),
    ("GET", "queues/:vhost/:queue/bindings", Management, bindings::list_to_queue),
    ("GET", "bindings/:vhost/e/:exchange/:type/:destination", Management, bindings::list_between),
    ("POST", "bindings/:vhost/e/:exchange/:type/:destination", Management, bindings::bind),
    ("GET", "bindings/:vhost/e/:exchange/:type/:destination/:properties", Management, bindings::get),
    ("DELETE", "bindings/:vhost/e/:exchange/:type/:destination/:properties", Management, bindings::unbind),

    ("GET", "connections", Management, connections::list),
    ("GET", "vhosts/:vhost/connections", Management, connections::list),
    ("GET", "connections/username/:user", Management, connections::list),
    ("DELETE", "connections/username/:user", Management, connections::close_all),
    ("GET", "connections/:connection", Management, connections::get),
    ("DELETE", "connections/:connection", Management, connections::close),
    ("GET", "channels", Management, channels::list),
    ("GET", "vhosts/:vhost/channels", Management, channels::list),
    ("GET", "connections/:connection/channels", Management, channels::list),
    ("GET", "channels/:channel", Management, channels::get),
    ("GET", "consumers", Management, consumers::list),
    ("GET", "consumers/:vhost", Management, consumers::list),

    ("GET", "mqtt/sessions", Management, sessions::list),
    ("GET", "mqtt/sessions/:vhost", Management, sessions::list),
    ("GET", "mqtt/sessions/:vhost/:client_id", Management, sessions::get),
    ("DELETE", "mqtt/sessions/:vhost/:client_id", Management, sessions::delete),
    ("GET", "retained/:vhost", Management, retained::list),
    ("DELETE", "retained/:vhost", Management, retained::clear),
    ("POST", "explain/:vhost", Management, explain::explain),
    ("GET", "tap/:vhost", Management, tap::open),
    ("GET", "map/:vhost", Management, map::get),
];

/// The items of every vhost, each with its vhost.
pub(crate) fn in_each<'v, T>(
    vhosts: &'v [VhostView],
    items: impl Fn(&VhostView) -> Vec<T> + 'v,
) -> impl Iterator<Item = (&'v VhostView, T)> {
    vhosts.iter().flat_map(move |vhost| items(vhost).into_iter().map(move |item| (vhost, item)))
}
