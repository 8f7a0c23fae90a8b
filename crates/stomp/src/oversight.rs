//! Destinations to exchanges and routing keys and back, for an operator who asks where a message would go.

use crate::Stomp;
use crate::destination::Destination;

impl Stomp {
    /// The exchange and routing key of a message that is sent to `destination`.
    pub fn route(&self, destination: &str) -> Result<(Vec<u8>, Vec<u8>), String> {
        let destination = Destination::parse(destination.as_bytes()).map_err(|error| error.to_string())?;
        let route = destination.route(&self.0.broker.settings().topic_exchange);
        let (exchange, key) = route.ok_or("a /temp-queue/ means something only on its own connection")?;
        Ok((exchange.into(), key.into()))
    }

    /// The destination under which a client reaches that exchange and routing key, if any does.
    pub fn destination(&self, exchange: &[u8], key: &[u8]) -> Option<String> {
        let destination = match (str::from_utf8(exchange).ok()?, str::from_utf8(key).ok()?) {
            ("", queue) => format!("/queue/{queue}"),
            (name, "") => format!("/exchange/{}", name.replace('/', "%2F")),
            (name, key) if name == self.0.broker.settings().topic_exchange => format!("/topic/{key}"),
            (name, key) => format!("/exchange/{}/{key}", name.replace('/', "%2F")),
        };
        self.route(&destination)
            .is_ok_and(|route| route == (exchange.into(), key.into()))
            .then_some(destination)
    }
}
