//! SUBSCRIBE and UNSUBSCRIBE. Their answers wait at the gate for what they changed on disk.

use crossmq_core::{BindTarget, BindingOptions, Error, QueueHandle, Retained, TableBuf};
use mqttbytes::v5::UnsubAckReason;

use super::online::Online;
use super::subscriptions::Subscription;
use crate::codec::property;
use crate::codec::{Filters, Options, Reason, RetainHandling, Subscribe};
use crate::failure::Failure;
use crate::filter::{self, Binding, Request, Source};

impl Online {
    pub(super) fn subscribe(&mut self, subscribe: &Subscribe<'_>, output: &mut Vec<u8>) {
        let (mut codes, mut first_failure, mut copied_bytes) = (Vec::new(), None, 0);
        let id = subscribe.properties.number(property::SUBSCRIPTION_ID).unwrap_or(0);
        for (filter, mut options) in subscribe.filters {
            options.retain_as_published |= self.bridge;
            let subscribed = filter::arguments(&self.client, filter, subscribe.properties, &mut copied_bytes)
                .map_err(Failure::from)
                .and_then(|arguments| self.subscribe_to(filter, options, id, arguments));
            codes.push(match subscribed {
                Ok(()) => options.qos as u8,
                Err(failure) => {
                    let code = failure.suback_code();
                    first_failure.get_or_insert((filter, failure));
                    code
                }
            });
        }
        if let Some((filter, failure)) = &first_failure {
            let client_id = &self.lease.session().client_id;
            tracing::info!(?client_id, ?filter, cause = ?failure.detail, "refused an MQTT subscription");
        }
        self.gate.guard(output.len());
        let detail = first_failure.as_ref().and_then(|(_, failure)| failure.reason_string());
        self.dialect.suback(output, subscribe.id, &codes, detail);
    }

    fn subscribe_to(
        &mut self,
        filter: &str,
        options: Options,
        id: u32,
        arguments: TableBuf,
    ) -> Result<(), Failure> {
        let inbox = self.inbox()?.queue;
        let source = self.source(filter, &arguments)?;
        if let (true, Source::Binding(binding)) = (filter::is_plain(filter), &source) {
            return Ok(self.bind_inbox(&inbox, binding, options, id)?);
        }
        let request = Request {
            filter: filter.into(),
            qos: options.qos,
            keep_retain: options.retain_as_published,
            id,
            arguments,
            group_suffix: self.group_suffix(&source),
        };
        let subscriptions = self.subscriptions.get_or_insert_default();
        let (label, limit) = (subscriptions.label_for(filter), self.client.settings().limits.subscriptions);
        if subscriptions.by_label(label).is_none() && subscriptions.len() >= limit {
            return Err(Error::TooMany { what: "subscriptions", limit }.into());
        }
        match (source, request.group()) {
            (Source::Queue(_), _) if options.no_local => {
                return Err(Failure::new(
                    Reason::ImplementationSpecificError,
                    "No Local does not apply to a queue",
                ));
            }
            (Source::Queue(name), _) => drop(self.client.queue(&name)?),
            (Source::Binding(binding), Some(group)) => drop(self.join(&group, &binding)?),
            (Source::Binding(binding), None) => self.bind_inbox(&inbox, &binding, options, label)?,
        }
        // What the filter had before goes only now, so that no message falls between the two.
        if let Some(old) = self.take_subscription(filter) {
            let shares_binding = old.request.arguments == request.arguments;
            self.undo(&old, !shares_binding)?;
        }
        self.note(|notes| notes.set_filter(label, &request));
        self.lease.show_filter(filter, Some(request.qos));
        self.subscriptions.get_or_insert_default().insert(label, request.clone());
        if !self.resuming
            && let Err(failure) = self.start_consumer(&request)
        {
            self.unsubscribe_from(filter)?;
            return Err(failure);
        }
        Ok(())
    }

    fn source(&self, filter: &str, arguments: &TableBuf) -> Result<Source, Failure> {
        Source::of(filter, arguments, &self.client.settings().topic_exchange)
    }

    fn group_suffix(&self, source: &Source) -> Box<str> {
        match source {
            Source::Binding(binding) => self.client.group_suffix(&binding.exchange, &binding.key),
            Source::Queue(_) => Box::default(),
        }
    }

    /// Moves a member whose permissions have changed to the group that fits them.
    fn regroup(&mut self, old: &Request) -> Result<Request, Failure> {
        let source = self.source(&old.filter, &old.arguments)?;
        let request = Request { group_suffix: self.group_suffix(&source), ..old.clone() };
        if let (Source::Binding(binding), Some(left), Some(group)) = (source, old.group(), request.group())
            && left != group
        {
            self.join(&group, &binding)?;
            self.leave(&left)?;
            let label = self.subscriptions.get_or_insert_default().label_for(&request.filter);
            self.note(|notes| notes.set_filter(label, &request));
            self.subscriptions.get_or_insert_default().insert(label, request.clone());
        }
        Ok(request)
    }

    fn bind_inbox(
        &mut self,
        inbox: &QueueHandle,
        binding: &Binding,
        options: Options,
        label: u32,
    ) -> Result<(), Error> {
        let no_local = options.no_local || self.bridge;
        self.skips_own_messages |= no_local;
        let retained = match options.retain_handling {
            RetainHandling::Always => Retained::Always,
            RetainHandling::IfNew => Retained::IfNew,
            RetainHandling::Never => Retained::Never,
        };
        let (max_qos, keep_retain) = (options.qos, options.retain_as_published);
        let options = BindingOptions { max_qos, label, no_local, keep_retain, ..BindingOptions::default() };
        self.bind(inbox, binding, options, retained)
    }

    fn bind(
        &mut self,
        queue: &QueueHandle,
        binding: &Binding,
        options: BindingOptions,
        retained: Retained,
    ) -> Result<(), Error> {
        let Binding { exchange, key, arguments, named } = binding;
        let options = BindingOptions { named: *named, plain_filter: !named, ..options };
        self.client
            .bind(exchange, BindTarget::Queue(queue), key, arguments.as_table(), options, retained)
            .map(drop)
    }

    /// Every member binds, so that each one's rights are checked. Its QoS and options apply on delivery.
    fn join(&mut self, group: &str, binding: &Binding) -> Result<QueueHandle, Error> {
        let session = self.inbox()?.queue;
        let queue = self.shared.groups.join(&mut self.client, group, &session, self.durable)?;
        let options = BindingOptions { keep_retain: true, ..BindingOptions::default() };
        self.bind(&queue, binding, options, Retained::Never)
            .or_else(|error| self.leave(group).and(Err(error)))?;
        Ok(queue)
    }

    fn leave(&mut self, group: &str) -> Result<(), Error> {
        let session = self.inbox()?.queue;
        self.shared.groups.leave(&mut self.client, group, &session)
    }

    /// Until the session has all its unacknowledged deliveries back, another queue's could take their packet ids.
    pub(super) fn start_consumers(&mut self) {
        let requests: Vec<_> = self.subscriptions.iter().flat_map(|all| all.requests().cloned()).collect();
        for request in requests {
            if let Err(failure) = self.regroup(&request).and_then(|request| self.start_consumer(&request)) {
                let (client_id, filter) = (&self.lease.session().client_id, &request.filter);
                tracing::warn!(?client_id, ?filter, cause = ?failure.detail, "an MQTT subscription rests until the next connection");
            }
        }
    }

    fn start_consumer(&mut self, request: &Request) -> Result<(), Failure> {
        let queue = match (self.source(&request.filter, &request.arguments)?, request.group()) {
            (Source::Queue(name), _) => self.client.queue(&name)?,
            (Source::Binding(binding), Some(group)) => match self.client.find_subscription(&group)? {
                Some(queue) => queue,
                None => {
                    // An operator has deleted it. Joining makes it anew, and this session is counted already.
                    let queue = self.join(&group, &binding)?;
                    self.leave(&group)?;
                    queue
                }
            },
            (Source::Binding(_), None) => return Ok(()),
        };
        let consumer = self.consume(&queue, request.qos)?;
        self.subscriptions.get_or_insert_default().set_consumer(&request.filter, consumer);
        Ok(())
    }

    pub(super) fn unsubscribe(&mut self, id: u16, filters: Filters<'_>, output: &mut Vec<u8>) {
        let reason = |(filter, _)| match self.unsubscribe_from(filter) {
            Ok(true) => UnsubAckReason::Success,
            Ok(false) => UnsubAckReason::NoSubscriptionExisted,
            Err(failure) if failure.reason == Reason::NotAuthorized => UnsubAckReason::NotAuthorized,
            Err(_) => UnsubAckReason::TopicFilterInvalid,
        };
        let reasons: Vec<_> = filters.map(reason).collect();
        self.gate.guard(output.len());
        self.dialect.unsuback(output, id, &reasons);
    }

    /// Tells whether there was such a subscription.
    fn unsubscribe_from(&mut self, filter: &str) -> Result<bool, Failure> {
        if filter::is_plain(filter) {
            return self.unbind(filter, &TableBuf::default());
        }
        let Some(subscription) = self.take_subscription(filter) else { return Ok(false) };
        self.undo(&subscription, true)?;
        self.note(|notes| notes.remove_filter(filter));
        self.lease.show_filter(filter, None);
        Ok(true)
    }

    fn take_subscription(&mut self, filter: &str) -> Option<Subscription> {
        self.subscriptions.as_mut()?.remove(filter)
    }

    fn undo(&mut self, subscription: &Subscription, unbind: bool) -> Result<(), Failure> {
        subscription.consumer.into_iter().for_each(|consumer| self.client.cancel(consumer));
        let request = &subscription.request;
        match request.group() {
            Some(group) => self.leave(&group)?,
            None if unbind => drop(self.unbind(&request.filter, &request.arguments)?),
            None => {}
        }
        Ok(())
    }

    fn unbind(&mut self, filter: &str, arguments: &TableBuf) -> Result<bool, Failure> {
        let (Some(inbox), Source::Binding(binding)) = (&self.inbox, self.source(filter, arguments)?) else {
            return Ok(false);
        };
        let target = BindTarget::Queue(&inbox.queue);
        Ok(self.client.unbind(&binding.exchange, target, &binding.key, binding.arguments.as_table())?)
    }
}
