//! Views of what the broker holds right now. They check no permission, and show no message.

mod connection;

use std::sync::Arc;

pub use self::connection::{ChannelView, ConnectionView, ConsumerView};
use crate::definition::{Binding, Destination, QueueKind};
use crate::exchange::Exchange;
use crate::queue::Queue;
use crate::vhost::Vhost;
use crate::{
    BindingOptions, ExchangeOptions, Governance, Policy, QueueCounts, QueueOptions, Table, TableBuf, Traffic,
};

#[derive(Clone)]
pub struct VhostView(pub(crate) Arc<Vhost>);

impl VhostView {
    pub fn name(&self) -> &Arc<str> {
        &self.0.name
    }

    /// What [`Client::set_vhost_metadata`](crate::Client) left.
    pub fn metadata(&self) -> TableBuf {
        self.0.topology().parameters.metadata.clone()
    }

    pub fn policies(&self) -> Vec<Arc<Policy>> {
        self.0.topology().parameters.policies.clone()
    }

    /// In no order, like all these lists.
    pub fn exchanges(&self) -> Vec<ExchangeView> {
        self.0.topology().exchanges.iter().map(|(_, exchange)| ExchangeView::new(exchange)).collect()
    }

    pub fn exchange(&self, name: &str) -> Option<ExchangeView> {
        self.0.topology().exchange(name).map(ExchangeView::new)
    }

    pub fn queues(&self) -> Vec<QueueView> {
        self.0.topology().queues.iter().map(|(_, bound)| QueueView(bound.queue.clone())).collect()
    }

    pub fn queue(&self, name: &str) -> Option<QueueView> {
        self.0.topology().queue(name).map(|bound| QueueView(bound.queue.clone()))
    }

    pub fn queue_governance(&self, queue: &QueueView) -> Governance {
        self.0.topology().parameters.of_queue(&queue.0)
    }

    pub fn exchange_governance(&self, name: &str) -> Governance {
        self.0.topology().parameters.of_exchange(name)
    }

    /// Without the default exchange's, which are implied.
    pub fn bindings(&self) -> Vec<BindingView> {
        views(self.0.topology().exchanges.iter().flat_map(|(_, exchange)| &exchange.outbound))
    }

    pub fn bindings_from(&self, exchange: &str) -> Vec<BindingView> {
        views(self.0.topology().exchange(exchange).into_iter().flat_map(|exchange| &exchange.outbound))
    }

    pub fn bindings_to_exchange(&self, name: &str) -> Vec<BindingView> {
        views(self.0.topology().exchange(name).into_iter().flat_map(|exchange| exchange.inbound.iter()))
    }

    pub fn bindings_to_queue(&self, name: &str) -> Vec<BindingView> {
        views(self.0.topology().queue(name).into_iter().flat_map(|bound| bound.bindings.iter()))
    }

    pub fn connections(&self) -> Vec<ConnectionView> {
        self.0.clients.lock().values().filter_map(ConnectionView::new).collect()
    }

    pub fn connection(&self, id: u64) -> Option<ConnectionView> {
        self.0.clients.lock().get(&id).and_then(ConnectionView::new)
    }
}

fn views<'a>(bindings: impl Iterator<Item = &'a Arc<Binding>>) -> Vec<BindingView> {
    bindings.cloned().map(BindingView).collect()
}

#[derive(Clone)]
pub struct ExchangeView {
    pub name: Arc<str>,
    pub options: ExchangeOptions,
}

impl ExchangeView {
    fn new(exchange: &Exchange) -> Self {
        Self { name: exchange.name.clone(), options: exchange.options.clone() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueueRole {
    Named,
    Reply,
    Subscription,
}

#[derive(Clone)]
pub struct QueueView(pub(crate) Arc<Queue>);

impl QueueView {
    pub fn name(&self) -> &Arc<str> {
        &self.0.name
    }

    pub fn role(&self) -> QueueRole {
        match self.0.kind {
            QueueKind::Named => QueueRole::Named,
            QueueKind::Reply => QueueRole::Reply,
            QueueKind::Subscription { .. } => QueueRole::Subscription,
        }
    }

    /// As it was declared. [`QueueView::is_durable`] tells what it is now.
    pub fn options(&self) -> &QueueOptions {
        &self.0.options
    }

    pub fn is_durable(&self) -> bool {
        self.0.is_stored()
    }

    pub fn is_quorum(&self) -> bool {
        self.0.is_quorum()
    }

    /// The id of the connection to which it is exclusive.
    pub fn owner(&self) -> Option<u64> {
        self.0.owner
    }

    pub fn counts(&self) -> QueueCounts {
        self.0.counts()
    }

    pub fn traffic(&self) -> Traffic {
        self.0.traffic()
    }

    pub fn consumers(&self) -> Vec<ConsumerView> {
        self.0.consumers()
    }
}

#[derive(Clone)]
pub struct BindingView(pub(crate) Arc<Binding>);

impl BindingView {
    /// The default exchange's binding of a queue.
    pub fn implied(queue: &Arc<str>) -> Self {
        Self(Arc::new(Binding {
            author: None,
            by_token: false,
            guard: None,
            id: 0,
            source: Arc::default(),
            destination: Destination::Queue(queue.clone()),
            key: queue.as_bytes().into(),
            arguments: TableBuf::default(),
            options: BindingOptions::default(),
        }))
    }

    pub fn source(&self) -> &str {
        &self.0.source
    }

    pub fn destination(&self) -> &str {
        let (Destination::Queue(name) | Destination::Exchange(name)) = &self.0.destination;
        name
    }

    pub fn is_to_queue(&self) -> bool {
        matches!(self.0.destination, Destination::Queue(_))
    }

    pub fn key(&self) -> &[u8] {
        &self.0.key
    }

    /// Sorted by name.
    pub fn arguments(&self) -> Table<'_> {
        self.0.arguments.as_table()
    }

    pub fn options(&self) -> BindingOptions {
        self.0.options
    }
}
