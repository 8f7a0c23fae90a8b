//! One vhost's part of an import: rehearsed on a broker that keeps nothing, and then done for real.

use std::collections::HashSet;
use std::sync::Arc;

use crossmq_core::inspect::VhostView;
use crossmq_core::{Broker, Client, Error, Policy, QueueOptions, Timestamp};

use super::import::Entry;
use super::is_defined;
use crate::api::bindings::Binding;
use crate::api::{exchanges, queues};
use crate::blocking::act_as_broker;
use crate::failure::{Failure, Result};

type Step = Box<dyn Fn(&mut Client) -> Result<(), Error>>;

/// Why an entry is left out, if it is.
type Omission = Option<String>;

pub(super) struct Topology {
    stage: Client,
    /// `None` if the file makes the vhost.
    live: Option<VhostView>,
    /// Each with its entry's label.
    steps: Vec<(String, Step)>,
    /// Whether it is a queue, and its name.
    left_out: HashSet<(bool, String)>,
}

impl Topology {
    pub(super) fn new(stage: &Broker, name: &str, live: Option<VhostView>) -> Result<Self> {
        stage.declare_vhost(name, Timestamp::default())?;
        Ok(Self { stage: stage.connect_internally(name)?, live, steps: Vec::new(), left_out: HashSet::new() })
    }

    fn rehearse<T>(
        &mut self,
        entry: &Entry<'_>,
        step: impl Fn(&mut Client) -> Result<T, Error> + 'static,
    ) -> Result<(), Error> {
        step(&mut self.stage)?;
        self.steps.push((entry.label.clone(), Box::new(move |client| step(client).map(drop))));
        Ok(())
    }

    fn leave_out(&mut self, is_queue: bool, name: &str, why: impl Into<String>) -> Result<Omission> {
        self.left_out.insert((is_queue, name.into()));
        Ok(Some(why.into()))
    }

    pub(super) fn policy(&mut self, entry: &Entry<'_>, policy: Arc<Policy>) {
        self.steps
            .push((entry.label.clone(), Box::new(move |client| client.set_policy(policy.clone()).map(drop))));
    }

    pub(super) fn exchange(&mut self, entry: &Entry<'_>) -> Result<Omission> {
        let (name, options) = (entry.fields.required("name")?, exchanges::options(entry.fields)?);
        if name.is_empty() || name.starts_with("amq.") {
            // `rabbitmqctl` exports RabbitMQ's own `amq.rabbitmq.log`. Only a binding to it is worth a word.
            let is_built_in = self.stage.exchange_type(name).is_ok() || name.starts_with("amq.rabbitmq.");
            return if is_built_in { Ok(None) } else { self.leave_out(false, name, "its name is reserved") };
        }
        let own_name = name.to_owned();
        match self.rehearse(entry, move |client| client.declare_exchange(&own_name, options.clone())) {
            // Plugins name their types so. Any other is a slip of the pen.
            Err(Error::UnknownExchangeType(kind)) if kind.starts_with("x-") => {
                self.leave_out(false, name, format!("the type {kind:?} is not supported"))
            }
            outcome => Ok(outcome.map(|()| None)?),
        }
    }

    pub(super) fn queue(&mut self, entry: &Entry<'_>) -> Result<Omission> {
        let (name, options) = (entry.fields.required("name")?, queues::options(entry.fields)?);
        if name.is_empty() || name.starts_with("amq.") {
            return self.leave_out(true, name, "its name is reserved");
        }
        if name.starts_with("mqtt-subscription-") || name.starts_with("stomp-subscription-") {
            return self.leave_out(
                true,
                name,
                "it is RabbitMQ's form of a subscription, which no client would empty here",
            );
        }
        if let Some(what) = options.unsupported() {
            return self.leave_out(true, name, format!("{what} is not supported"));
        }
        let name = name.to_owned();
        self.rehearse(entry, move |client| client.declare_queue(&name, options.clone()))?;
        Ok(None)
    }

    pub(super) fn binding(&mut self, entry: &Entry<'_>) -> Result<Omission> {
        let fields = entry.fields;
        let to_queue = match fields.required("destination_type")? {
            "queue" => true,
            "exchange" => false,
            other => {
                return Err(Failure::bad(format!(
                    "destination_type must be queue or exchange, not {other:?}"
                )));
            }
        };
        let binding =
            Binding::parse(fields.required("source")?, fields.required("destination")?, to_queue, fields)?;
        if binding.source.is_empty() && binding.destination == fields.required("routing_key")? {
            return Ok(None);
        }
        for (is_queue, name) in [(false, &binding.source), (to_queue, &binding.destination)] {
            if self.left_out.contains(&(is_queue, name.clone())) {
                return Ok(Some(format!("{name:?} is left out")));
            }
            if !self.stage_end(is_queue, name)? && name.starts_with("amq.rabbitmq.") {
                return Ok(Some(format!("there is no {name:?} here")));
            }
        }
        self.rehearse(entry, move |client| binding.bind(client))?;
        Ok(None)
    }

    /// Copies a binding's end from the real vhost if the file lacks it. Tells whether the stage then has it.
    fn stage_end(&mut self, is_queue: bool, name: &str) -> Result<bool, Error> {
        let (stage, live) = (&mut self.stage, self.live.as_ref());
        let staged = match is_queue {
            true if stage.queue(name).is_ok() => return Ok(true),
            false if stage.exchange_type(name).is_ok() => return Ok(true),
            true => live
                .and_then(|live| live.queue(name).filter(is_defined))
                .map(|_| stage.declare_queue(name, QueueOptions::default()).map(drop)),
            false => live
                .and_then(|live| live.exchange(name))
                .map(|found| stage.declare_exchange(name, found.options)),
        };
        Ok(staged.transpose()?.is_some())
    }

    /// What exists with other settings stays as it is, and is reported.
    pub(super) fn apply(self, broker: &Broker, vhost: &str, skipped: &mut Vec<String>) -> Result<()> {
        act_as_broker(broker, vhost, |client| {
            for (label, step) in self.steps {
                skipped.extend(step(client).err().map(|error| format!("{label}: {:?}", error.to_string())));
            }
            Ok(())
        })
    }
}
