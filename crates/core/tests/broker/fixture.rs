//! A broker and one client of it, in few words.

use std::sync::Arc;
use std::task::{Poll, Waker};

use crossmq_core::storage::MemoryStorage;
use crossmq_core::*;

pub(crate) type Pairs<'a> = &'a [(&'a str, Value<'a>)];

pub(crate) struct Fixture {
    pub(crate) broker: Broker,
    pub(crate) storage: Arc<MemoryStorage>,
    pub(crate) client: Client,
    pub(crate) channel: ChannelId,
    now: Timestamp,
}

#[derive(Debug)]
pub(crate) struct Got {
    pub(crate) body: String,
    pub(crate) message: Message,
    pub(crate) consumer: ConsumerId,
    pub(crate) tag: DeliveryTag,
    pub(crate) redelivered: bool,
    pub(crate) qos: Qos,
    pub(crate) retain: bool,
    pub(crate) memo: u32,
    pub(crate) labels: Vec<u32>,
}

impl From<Delivery<'_>> for Got {
    fn from(delivery: Delivery<'_>) -> Self {
        let Delivery { message, consumer, tag, redelivered, qos, retain, memo, .. } = delivery;
        let (body, labels) = (String::from_utf8_lossy(message.body()).into(), delivery.labels().collect());
        Self { body, message: message.clone(), consumer, tag, redelivered, qos, retain, memo, labels }
    }
}

pub(crate) fn table(pairs: Pairs<'_>) -> TableBuf {
    pairs.iter().copied().collect()
}

pub(crate) fn bodies(got: &[Got]) -> Vec<&str> {
    got.iter().map(|got| got.body.as_str()).collect()
}

pub(crate) fn draft<'a>(exchange: &'a str, key: &'a str, body: &'a str) -> Draft<'a> {
    Draft {
        exchange: exchange.as_bytes(),
        routing_key: key.as_bytes(),
        body: body.as_bytes(),
        ..Draft::default()
    }
}

pub(crate) fn persistent<'a>(queue: &'a str, body: &'a str) -> Draft<'a> {
    Draft { persistent: true, ..draft("", queue, body) }
}

pub(crate) fn connect(broker: &Broker) -> Client {
    broker.connect(broker.user("guest").unwrap(), "/", ClientInfo::default(), Waker::noop().clone()).unwrap()
}

impl Fixture {
    pub(crate) fn new() -> Self {
        Self::with(Settings::default())
    }

    pub(crate) fn with(settings: Settings) -> Self {
        let (broker, storage) = Broker::in_memory(settings);
        Self::on(broker, storage, Timestamp(0))
    }

    fn on(broker: Broker, storage: Arc<MemoryStorage>, now: Timestamp) -> Self {
        let mut client = connect(&broker);
        client.begin_turn(now);
        Self { channel: client.open_channel(), broker, storage, client, now }
    }

    /// What a crash at this moment would leave.
    pub(crate) fn restart(&mut self) -> Self {
        self.client.end_turn();
        let (storage, recovered) = self.storage.reopen();
        let storage = Arc::new(storage);
        let broker =
            Broker::new(self.broker.settings().clone(), storage.clone(), recovered, self.now).unwrap();
        storage.finish_reads();
        Self::on(broker, storage, self.now)
    }

    pub(crate) fn wait(&mut self, millis: u64) {
        self.client.end_turn();
        self.now.0 += millis;
        self.client.begin_turn(self.now);
        while self.broker.tick(self.now, Waker::noop()) <= self.now {}
        self.storage.finish_reads();
    }

    pub(crate) fn set_memory(&self, memory: MemoryLevel) {
        self.broker.set_pressure(Pressure { memory, disk_alarm: false }, self.now);
    }

    pub(crate) fn exchange(&mut self, name: &str, kind: &str, arguments: Pairs<'_>) {
        let options = ExchangeOptions {
            kind: kind.into(),
            durable: true,
            arguments: table(arguments),
            ..Default::default()
        };
        self.client.declare_exchange(name, options).unwrap();
    }

    pub(crate) fn queue(&mut self, name: &str, arguments: Pairs<'_>) -> QueueHandle {
        let options = QueueOptions { durable: true, arguments: table(arguments), ..Default::default() };
        self.client.declare_queue(name, options).unwrap()
    }

    pub(crate) fn subscription(&mut self, name: &str) -> QueueHandle {
        let queue = QueueOptions { durable: true, ..Default::default() };
        self.client.open_subscription(name, SubscriptionOptions { queue, shared: false }).unwrap().0
    }

    pub(crate) fn bind(&mut self, exchange: &str, queue: &QueueHandle, key: &str, arguments: Pairs<'_>) {
        let (target, options) = (BindTarget::Queue(queue), BindingOptions::default());
        self.client
            .bind(exchange, target, key.as_bytes(), table(arguments).as_table(), options, Retained::Never)
            .unwrap();
    }

    pub(crate) fn link(&mut self, source: &str, destination: &str, key: &str) {
        let (target, options) = (BindTarget::Exchange(destination), BindingOptions::default());
        self.client.bind(source, target, key.as_bytes(), Table::EMPTY, options, Retained::Never).unwrap();
    }

    pub(crate) fn subscribe(&mut self, queue: &QueueHandle, pattern: &str, options: BindingOptions) {
        let target = BindTarget::Queue(queue);
        self.client
            .bind("amq.topic", target, pattern.as_bytes(), Table::EMPTY, options, Retained::Always)
            .unwrap();
    }

    pub(crate) fn send(&mut self, draft: Draft<'_>) {
        self.client.publish(&draft, None).unwrap();
    }

    /// Each key is its message's body too.
    pub(crate) fn send_keys(&mut self, exchange: &str, keys: &[&str]) {
        keys.iter().for_each(|key| self.send(draft(exchange, key, key)));
    }

    pub(crate) fn fill(&mut self, queue: &str, bodies: &[&str]) {
        bodies.iter().for_each(|body| self.send(persistent(queue, body)));
    }

    pub(crate) fn send_with(&mut self, draft: Draft<'_>, headers: Pairs<'_>) {
        let properties: PropertiesBuf =
            headers.iter().map(|(name, value)| Property::Header(name.as_bytes(), *value)).collect();
        self.send(Draft { properties: properties.as_properties(), ..draft });
    }

    pub(crate) fn consume(&mut self, queue: &QueueHandle, ack: AckMode, prefetch: u32) -> ConsumerId {
        self.client
            .consume(self.channel, queue, ConsumeOptions { ack, prefetch, ..Default::default() })
            .unwrap()
    }

    pub(crate) fn settle(&mut self, tag: DeliveryTag, verdict: Verdict) {
        self.client.settle(self.channel, Selection::One(tag), verdict).unwrap();
    }

    pub(crate) fn events(&mut self) -> Vec<Event> {
        std::iter::from_fn(|| self.client.next_event()).collect()
    }

    pub(crate) fn deliveries(&mut self) -> Vec<Got> {
        let mut all = Vec::new();
        loop {
            self.client.flush();
            self.storage.finish_reads();
            let before = all.len();
            all.extend(std::iter::from_fn(|| self.client.next_delivery().map(Got::from)));
            if all.len() == before {
                return all;
            }
        }
    }

    pub(crate) fn get(&mut self, queue: &str, ack: AckMode) -> Option<Got> {
        let queue = self.client.queue(queue).unwrap();
        loop {
            match self.client.get(self.channel, &queue, ack) {
                Poll::Ready(got) => return got.unwrap().map(|(delivery, _)| delivery.into()),
                Poll::Pending => self.storage.finish_reads(),
            }
        }
    }

    pub(crate) fn drain(&mut self, queue: &str) -> Vec<String> {
        std::iter::from_fn(|| self.get(queue, AckMode::Never)).map(|got| got.body).collect()
    }
}
