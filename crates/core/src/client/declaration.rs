//! What a declaration must keep to: a name that is free to take, or the terms of what has it already.

use crate::{Error, Resource, TableBuf, Value};

pub(super) const RESERVED_PREFIX: &str = "amq.";
const MAX_NAME_BYTES: usize = 255;

pub(super) fn check_new_name(kind: &str, name: &str) -> Result<(), Error> {
    Error::check_size("length of the name", name.len(), MAX_NAME_BYTES)?;
    if name.starts_with(RESERVED_PREFIX) {
        return Err(Error::AccessRefused(format!("{kind} name '{name}' contains reserved prefix 'amq.*'")));
    }
    Ok(())
}

fn inequivalent(resource: &Resource, name: &str, received: &str, current: &str) -> Error {
    Error::Precondition(format!(
        "inequivalent arg '{name}' for {resource}: received {received} but current is {current}"
    ))
}

pub(super) fn check_same<T: PartialEq + std::fmt::Display>(
    resource: &Resource,
    name: &str,
    received: T,
    current: T,
) -> Result<(), Error> {
    if received == current {
        return Ok(());
    }
    Err(inequivalent(resource, name, &format!("'{received}'"), &format!("'{current}'")))
}

pub(super) fn check_same_arguments(
    resource: &Resource,
    names: &[&str],
    received: &TableBuf,
    current: &TableBuf,
) -> Result<(), Error> {
    let describe =
        |value: Option<Value<'_>>| value.map_or("none".into(), |value| format!("'{}'", value.to_text()));
    names.iter().try_for_each(|name| match (received.as_table().get(name), current.as_table().get(name)) {
        (None, None) => Ok(()),
        (Some(received), Some(current)) if received.is_equivalent(current) => Ok(()),
        (received, current) => Err(inequivalent(resource, name, &describe(received), &describe(current))),
    })
}
