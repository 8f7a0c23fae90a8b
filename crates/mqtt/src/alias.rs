//! Topic aliases, which last for one connection and are separate for each direction.

use foldhash::HashMap;

use crate::codec::{Fault, Reason};

/// The aliases that the client has set.
#[derive(Default)]
pub(crate) struct Inbound(HashMap<u32, Box<[u8]>>);

impl Inbound {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The topic that a PUBLISH with this topic field and alias means.
    pub(crate) fn resolve<'a>(
        &'a mut self,
        topic: &'a [u8],
        alias: u32,
        maximum: u16,
    ) -> Result<&'a [u8], Fault> {
        Fault { reason: Reason::TopicAliasInvalid, cause: "the topic alias is 0 or above the maximum" }
            .unless((1..=maximum.into()).contains(&alias))?;
        if !topic.is_empty() {
            self.0.insert(alias, topic.into());
            return Ok(topic);
        }
        self.0.get(&alias).map(AsRef::as_ref).ok_or(Fault::protocol("the topic alias has not been set"))
    }
}

/// The aliases that we have set. The first topics get them and keep them: with more topics than aliases in
/// rotation, replacing one would only add bytes.
pub(crate) struct Outbound {
    aliases: HashMap<Box<[u8]>, u16>,
    maximum: u16,
}

pub(crate) enum Alias {
    Known(u16),
    /// Counts once the client has been sent it: see [`Outbound::keep`].
    New(u16, Box<[u8]>),
}

impl Outbound {
    pub(crate) fn new(maximum: u16) -> Self {
        Self { aliases: HashMap::default(), maximum }
    }

    pub(crate) fn find(&self, topic: &[u8]) -> Option<Alias> {
        let used = self.aliases.len() as u16;
        match self.aliases.get(topic) {
            Some(&alias) => Some(Alias::Known(alias)),
            None => (used < self.maximum).then(|| Alias::New(used + 1, topic.into())),
        }
    }

    pub(crate) fn keep(&mut self, alias: u16, topic: Box<[u8]>) {
        self.aliases.insert(topic, alias);
    }
}
