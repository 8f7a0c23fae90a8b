//! Declares, finds and deletes exchanges.

use super::Client;
use super::declaration::{RESERVED_PREFIX, check_new_name, check_same, check_same_arguments};
use crate::definition::Definition;
use crate::vhost::Edit;
use crate::{Error, ExchangeOptions, Right, exchange};

impl Client {
    pub fn declare_exchange(&mut self, name: &str, options: ExchangeOptions) -> Result<(), Error> {
        self.refuse_default_exchange(name)?;
        self.authorize_exchange_declaration(name, options.arguments.as_table())?;
        self.edit(|topology, work| {
            let durable = options.durable;
            if let Some(existing) = topology.exchange(name) {
                // A type that does not exist is named as such, whatever exists under the name.
                exchange::Exchange::new(0, existing.name.clone(), options.clone())?;
                let (current, resource) = (&existing.options, work.vhost.exchange_resource(name));
                check_same(&resource, "type", &options.kind, &current.kind)?;
                check_same(&resource, "durable", options.durable, current.durable)?;
                check_same(&resource, "auto_delete", options.auto_delete, current.auto_delete)?;
                check_same(&resource, "internal", options.internal, current.internal)?;
                check_same_arguments(
                    &resource,
                    &exchange::ARGUMENTS,
                    &options.arguments,
                    &current.arguments,
                )?;
            } else {
                check_new_name("exchange", name)?;
                topology.define(
                    Definition::Exchange { id: work.node().new_id(), name: name.into(), options },
                    None,
                    work,
                )?;
            }
            Ok(((), durable))
        })
    }

    /// A passive declaration. Gives the exchange's type.
    pub fn exchange_type(&self, name: &str) -> Result<String, Error> {
        self.authorize_look("exchange", name)?;
        Ok(self.vhost.topology().existing_exchange(name, &self.vhost)?.options.kind.clone())
    }

    /// Deleting what is not there succeeds.
    pub fn delete_exchange(&mut self, name: &str, if_unused: bool) -> Result<(), Error> {
        self.refuse_default_exchange(name)?;
        self.authorize(Right::Configure, "exchange", name)?;
        let resource = self.vhost.exchange_resource(name);
        if name.starts_with(RESERVED_PREFIX) || name == self.settings().topic_exchange {
            return Err(Error::AccessRefused(format!("deletion of system {resource} not allowed")));
        }
        self.edit(|topology, work| {
            if if_unused && topology.exchange(name).is_some_and(|exchange| !exchange.outbound.is_empty()) {
                return Err(Error::Precondition(format!("{resource} in use")));
            }
            topology.remove(Edit::DeleteExchange(name), work);
            Ok(((), false))
        })
    }

    /// Nobody declares, deletes or binds the default exchange.
    pub fn refuse_default_exchange(&self, name: &str) -> Result<(), Error> {
        match name {
            "" => Err(Error::AccessRefused("operation not permitted on the default exchange".into())),
            _ => Ok(()),
        }
    }
}
