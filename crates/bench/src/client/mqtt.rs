//! An MQTT 3.1.1 or 5 client.

use anyhow::{Context, Result, bail, ensure};

use super::template::Template;
use super::{Batch, Client, Part, Phase, Role, Status};
use crate::load::{MqttVersion, Route};
use crate::stamp::Stamp;
use crate::tally::Inbox;

const CONNECT: u8 = 0x10;
const CONNACK: u8 = 0x20;
const PUBLISH: u8 = 0x30;
const PUBACK: u8 = 0x40;
const PUBREC: u8 = 0x50;
const PUBREL: u8 = 0x62;
const PUBCOMP: u8 = 0x70;
const SUBSCRIBE: u8 = 0x82;
const SUBACK: u8 = 0x90;
const PINGREQ: u8 = 0xc0;
const PINGRESP: u8 = 0xd0;
const DISCONNECT: u8 = 0xe0;

const MESSAGE_EXPIRY: u8 = 0x02;
const SESSION_EXPIRY: u8 = 0x11;
const RECEIVE_MAXIMUM: u8 = 0x21;
const USER_PROPERTY: u8 = 0x26;

/// Longer than any run, so that no ping is needed.
const KEEP_ALIVE_SECONDS: u16 = 7200;
const SESSION_EXPIRY_SECONDS: u32 = 86_400;
const PACKET_IDS: u64 = 65_535;
const FIRST_ERROR_CODE: u8 = 0x80;

pub(super) struct Mqtt<'a> {
    part: Part<'a>,
    v5: bool,
    status: Status,
    template: Template,
    packet_id_at: usize,
    subacks_due: u64,
}

impl<'a> Mqtt<'a> {
    pub(super) fn new(part: Part<'a>) -> Self {
        let v5 = part.load.mqtt_version == MqttVersion::V5;
        let status = Status { confirmed: (part.load.qos > 0).then_some(0), ..Status::default() };
        Self { part, v5, status, template: Template::new(&part), packet_id_at: 0, subacks_due: 0 }
    }

    fn put_properties(&self, out: &mut Vec<u8>, properties: &[u8]) {
        if self.v5 {
            put_varint(out, properties.len());
            out.extend(properties);
        }
    }

    #[inline]
    fn after_properties<'b>(&self, bytes: &'b [u8]) -> Option<&'b [u8]> {
        if self.v5 { split_counted(bytes).map(|(_, rest)| rest) } else { Some(bytes) }
    }

    fn encode_template(&mut self) {
        let load = self.part.load;
        let topic = match load.route {
            Route::Queue => format!("$queue/{}", load.name),
            _ => self.template.topic(&load.name, '/'),
        };
        let mut properties = Vec::new();
        if let Some(seconds) = load.expiry {
            properties.push(MESSAGE_EXPIRY);
            properties.extend(seconds.to_be_bytes());
        }
        for (name, value) in load.header_pairs() {
            properties.push(USER_PROPERTY);
            put_string(&mut properties, &name);
            put_string(&mut properties, &value);
        }
        let mut after_topic = if load.qos > 0 { vec![0, 0] } else { Vec::new() };
        self.put_properties(&mut after_topic, &properties);

        let template = &mut self.template;
        template.bytes.push(PUBLISH | load.qos << 1 | u8::from(load.retain));
        put_varint(&mut template.bytes, 2 + topic.len() + after_topic.len() + load.size as usize);
        put_string(&mut template.bytes, &topic);
        template.mark_topic_end(0);
        self.packet_id_at = template.bytes.len();
        template.bytes.extend(after_topic);
        template.mark_body(0);
        template.bytes.resize(template.bytes.len() + load.size as usize, b'x');
    }

    fn subscribe(&mut self, out: &mut Vec<u8>) {
        let load = self.part.load;
        let filter = match load.route {
            Route::Queue => format!("$queue/{}", load.name),
            _ if load.shared => format!("$share/{}/{}", load.name, self.part.filter('/', "#")),
            _ => self.part.filter('/', "#"),
        };
        for filter in self.part.other_filters('/', '+').chain([filter]) {
            let mut body = packet_id(self.subacks_due).to_vec();
            self.put_properties(&mut body, &[]);
            put_string(&mut body, &filter);
            body.push(load.qos);
            put_packet(out, SUBSCRIBE, &body);
            self.subacks_due += 1;
        }
    }

    #[inline]
    fn on_publish(&self, kind: u8, body: &[u8], out: &mut Vec<u8>, inbox: &mut Inbox) -> Option<()> {
        let (topic_len, rest) = body.split_first_chunk()?;
        let mut rest = rest.get(usize::from(u16::from_be_bytes(*topic_len))..)?;
        let qos = kind >> 1 & 3;
        if qos > 0 {
            let (id, after_id) = rest.split_first_chunk::<2>()?;
            out.extend_from_slice(&[if qos == 1 { PUBACK } else { PUBREC }, 2, id[0], id[1]]);
            rest = after_id;
        }
        let payload = self.after_properties(rest)?;
        inbox.deliver(Stamp::read(payload), payload.len());
        Some(())
    }

    #[inline]
    fn on_control(&mut self, kind: u8, body: &[u8], out: &mut Vec<u8>) -> Result<()> {
        match (kind, body) {
            (PUBACK | PUBREC | PUBCOMP, &[_, _, code, ..]) if code >= FIRST_ERROR_CODE => {
                bail!("the broker refused a message with reason code {code:#04x}")
            }
            (PUBACK | PUBCOMP, _) => self.status.confirmed = self.status.confirmed.map(|count| count + 1),
            (PUBREC, &[high, low, ..]) => out.extend_from_slice(&[PUBREL, 2, high, low]),
            (PUBREL, &[high, low, ..]) => out.extend_from_slice(&[PUBCOMP, 2, high, low]),
            _ => self.on_session(kind, body, out)?,
        }
        Ok(())
    }

    #[cold]
    fn on_session(&mut self, kind: u8, body: &[u8], out: &mut Vec<u8>) -> Result<()> {
        match (kind, body) {
            (CONNACK, [flags, 0, properties @ ..]) => {
                self.status.resumed = flags & 1 == 1;
                self.status.unconfirmed_limit =
                    Some(receive_maximum(properties).map_or(PACKET_IDS, u64::from));
                match self.part.role {
                    Role::Publisher(_) => self.encode_template(),
                    Role::Subscriber(_) | Role::Device(_) => self.subscribe(out),
                }
            }
            (CONNACK, [_, code, ..]) => bail!("the broker refused the connection with code {code:#04x}"),
            (SUBACK, [_, _, .., code]) if self.subacks_due > 0 => {
                let qos = self.part.load.qos;
                ensure!(*code == qos, "the broker answered a QoS {qos} subscription with code {code:#04x}");
                self.subacks_due -= 1;
            }
            (PINGRESP | DISCONNECT, _) if matches!(self.status.phase, Phase::Closing | Phase::Closed) => {
                self.status.phase = Phase::Closed;
                return Ok(());
            }
            (DISCONNECT, [code, ..]) => bail!("the broker disconnected with reason code {code:#04x}"),
            _ => bail!("unexpected MQTT packet of type {kind:#04x}"),
        }
        if self.subacks_due == 0 {
            self.status.phase = Phase::Ready;
        }
        Ok(())
    }
}

impl Client for Mqtt<'_> {
    fn open(&mut self, out: &mut Vec<u8>) {
        let Part { load, address, role } = self.part;
        let durable = load.durable && !matches!(role, Role::Publisher(_));
        let mut properties = Vec::new();
        if durable {
            properties.push(SESSION_EXPIRY);
            properties.extend(SESSION_EXPIRY_SECONDS.to_be_bytes());
        }
        if load.prefetch > 0 {
            properties.push(RECEIVE_MAXIMUM);
            properties.extend(load.prefetch.to_be_bytes());
        }
        let mut body = Vec::new();
        put_string(&mut body, "MQTT");
        body.push(if self.v5 { 5 } else { 4 });
        let login_flags = if address.login.is_some() { 0xc0 } else { 0 };
        let clean_flag = if durable { 0 } else { 0x02 };
        body.push(login_flags | clean_flag);
        body.extend(KEEP_ALIVE_SECONDS.to_be_bytes());
        self.put_properties(&mut body, &properties);
        put_string(&mut body, &self.part.client_id());
        if let Some(login) = &address.login {
            for text in [&login.user, &login.password] {
                put_string(&mut body, &text.replace("{client_id}", &self.part.client_id()));
            }
        }
        put_packet(out, CONNECT, &body);
    }

    fn receive(&mut self, input: &[u8], out: &mut Vec<u8>, inbox: &mut Inbox) -> Result<usize> {
        let mut rest = input;
        while let Some((&kind, after_kind)) = rest.split_first() {
            let Some((body, after)) = split_counted(after_kind) else {
                ensure!(after_kind.len() < 4 || varint(after_kind).is_some(), "malformed MQTT packet length");
                break;
            };
            if kind & 0xf0 == PUBLISH {
                self.on_publish(kind, body, out, inbox).context("malformed PUBLISH")?;
            } else {
                self.on_control(kind, body, out)?;
            }
            rest = after;
        }
        Ok(input.len() - rest.len())
    }

    fn publish(&mut self, batch: Batch) -> &[u8] {
        let at = self.packet_id_at;
        if self.part.load.qos == 0 {
            self.template.fill_in(batch, |_, _| ())
        } else {
            self.template.fill_in(batch, |packet, n| packet[at..at + 2].copy_from_slice(&packet_id(n)))
        }
    }

    fn close(&mut self, out: &mut Vec<u8>) {
        // The answer shows that all before it was handled. Not every broker hangs up after a DISCONNECT.
        put_packet(out, PINGREQ, &[]);
        put_packet(out, DISCONNECT, &[]);
        self.status.phase = Phase::Closing;
    }

    fn status(&self) -> Status {
        self.status
    }
}

fn packet_id(sequence: u64) -> [u8; 2] {
    ((sequence % PACKET_IDS + 1) as u16).to_be_bytes()
}

fn put_packet(out: &mut Vec<u8>, kind: u8, body: &[u8]) {
    out.push(kind);
    put_varint(out, body.len());
    out.extend(body);
}

fn put_string(out: &mut Vec<u8>, text: &str) {
    out.extend((text.len() as u16).to_be_bytes());
    out.extend(text.as_bytes());
}

fn put_varint(out: &mut Vec<u8>, mut value: usize) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[inline]
fn varint(bytes: &[u8]) -> Option<(usize, &[u8])> {
    let mut value = 0;
    for index in 0..4 {
        let byte = *bytes.get(index)?;
        value |= usize::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            return Some((value, &bytes[index + 1..]));
        }
    }
    None
}

/// Splits off as many bytes as a leading variable-length integer says.
#[inline]
fn split_counted(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (len, rest) = varint(bytes)?;
    rest.split_at_checked(len)
}

/// Finds Receive Maximum among CONNACK's properties (MQTT 5, 3.2.2.3).
fn receive_maximum(properties: &[u8]) -> Option<u16> {
    let string_len = |bytes: &[u8]| Some(2 + usize::from(u16::from_be_bytes(*bytes.first_chunk()?)));
    let (mut properties, _) = split_counted(properties)?;
    loop {
        let (&id, value) = properties.split_first()?;
        let len = match id {
            RECEIVE_MAXIMUM => return Some(u16::from_be_bytes(*value.first_chunk()?)),
            0x24 | 0x25 | 0x28..=0x2a => 1,
            0x13 | 0x22 => 2,
            SESSION_EXPIRY | 0x27 => 4,
            USER_PROPERTY => {
                string_len(value).and_then(|name| Some(name + string_len(value.get(name..)?)?))?
            }
            _ => string_len(value)?,
        };
        properties = value.get(len..)?;
    }
}
