//! Prometheus metrics. They are read from the broker at each scrape, and cost nothing between scrapes.

use std::fmt;
use std::sync::Arc;

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use crossmq_core::{Counter, Protocol, QueueCounts, Traffic};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeLabelSet, NoLabelSet, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use crate::api::in_each;
use crate::call::{Answer, Call};
use crate::failure::Failure;
use crate::{Admin, WIRE_PROTOCOLS};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// A metric's name and help, and how to read it from a `T`.
type Figure<T> = (&'static str, &'static str, fn(&T) -> u64);

const TRAFFIC: [Figure<Traffic>; 3] = [
    ("messages_published", "Messages published.", |traffic| traffic.published),
    ("messages_delivered", "Messages delivered, redeliveries included.", |traffic| traffic.delivered),
    ("messages_acknowledged", "Deliveries acknowledged.", |traffic| traffic.acknowledged),
];

const COUNTS: [Figure<QueueCounts>; 4] = [
    ("messages_ready", "Messages that wait for a consumer.", |counts| counts.ready),
    ("messages_ready_bytes", "The size of the bodies that wait.", |counts| counts.ready_bytes),
    ("messages_unacknowledged", "Messages delivered and not settled.", |counts| counts.unacknowledged),
    ("consumers", "Consumers.", |counts| counts.consumers as u64),
];

const MISHAPS: [(&str, &str, Counter); 6] = [
    ("messages_unroutable", "Messages that matched no queue.", Counter::Unroutable),
    ("messages_refused", "Messages that a full queue turned away.", Counter::Refused),
    ("messages_dropped", "Messages dropped from a subscription over its quota.", Counter::Dropped),
    ("messages_died", "Messages expired, rejected or pushed out of a queue.", Counter::Died),
    ("messages_too_large", "Messages larger than their subscriber accepts.", Counter::TooLargeToDeliver),
    ("headers_left_out", "Headers that a consumer's protocol cannot hold.", Counter::HeaderLeftOut),
];

pub(crate) fn totals(call: &Call) -> Answer {
    answer(Scrape { admin: call.admin.clone(), per_queue: false })
}

pub(crate) fn per_object(call: &Call) -> Answer {
    answer(Scrape { admin: call.admin.clone(), per_queue: true })
}

fn answer(scrape: Scrape) -> Answer {
    let (mut registry, mut body) = (Registry::with_prefix("crossmq"), String::new());
    registry.register_collector(Box::new(scrape));
    text::encode(&mut body, &registry).map_err(|error| Failure::unavailable(error.to_string()))?;
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], body).into_response())
}

struct Scrape {
    admin: Arc<Admin>,
    per_queue: bool,
}

impl fmt::Debug for Scrape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Scrape")
    }
}

impl Collector for Scrape {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let page = &mut Page(encoder);
        self.messages(page)?;
        self.objects(page)?;
        self.machine(page)?;
        self.storage(page)?;
        if self.per_queue { self.queues(page) } else { Ok(()) }
    }
}

impl Scrape {
    fn messages(&self, page: &mut Page) -> fmt::Result {
        let broker = &self.admin.broker;
        for (name, help, read) in TRAFFIC {
            let rows = Protocol::ALL
                .map(|protocol| ([("protocol", protocol.id())], read(&broker.traffic(protocol))));
            page.family(MetricType::Counter, name, help, rows)?;
        }
        for (name, help, counter) in MISHAPS {
            let mut metric = page.0.encode_descriptor(name, help, None, MetricType::Counter)?;
            metric.encode_counter::<NoLabelSet, _, u64>(&broker.counter(counter), None)?;
        }
        Ok(())
    }

    fn objects(&self, page: &mut Page) -> fmt::Result {
        let census = self.admin.census.of(&self.admin.broker);
        let connections = WIRE_PROTOCOLS
            .map(|protocol| ([("protocol", protocol.id())], census.connections(protocol) as u64));
        page.family(MetricType::Gauge, "connections", "Connections that have logged in.", connections)?;
        page.gauge("vhosts", "Virtual hosts.", census.vhosts as u64)?;
        page.gauge("exchanges", "Exchanges.", census.exchanges as u64)?;
        page.gauge("queues", "Queues, those of subscriptions included.", census.queues as u64)?;
        page.gauge("messages_retained", "Retained messages.", census.retained as u64)?;
        COUNTS.into_iter().try_for_each(|(name, help, read)| page.gauge(name, help, read(&census.counts)))
    }

    fn machine(&self, page: &mut Page) -> fmt::Result {
        let version = [([("version", env!("CARGO_PKG_VERSION"))], 1)];
        page.family(MetricType::Gauge, "build_info", "The version, as a label.", version)?;
        page.gauge("start_time_seconds", "The start, in Unix time.", self.admin.started_at.0 / 1000)?;
        let alarms = self.admin.alarms().map(|(resource, is_on)| ([("resource", resource)], is_on.into()));
        page.family(MetricType::Gauge, "alarm", "1 while the alarm is in effect.", alarms)?;
        let Some(resources) = self.admin.host.resources() else { return Ok(()) };
        page.gauge("memory_used_bytes", "Resident memory that no file backs.", resources.memory_used)?;
        page.gauge("memory_limit_bytes", "Where the memory alarm starts.", resources.memory_limit)?;
        page.gauge("disk_free_bytes", "Free space on the data folder's disk.", resources.disk_free)?;
        page.gauge("disk_free_limit_bytes", "Where the disk alarm starts.", resources.disk_free_limit)
    }

    fn storage(&self, page: &mut Page) -> fmt::Result {
        let storage = self.admin.host.storage();
        page.gauge("storage_bytes", "The size of the data folder.", storage.disk_bytes)?;
        page.gauge("storage_full", "1 while a write has found no space.", storage.is_full.into())?;
        page.gauge(
            "storage_failed",
            "1 once nothing is stored any more.",
            (!self.admin.host.is_healthy()).into(),
        )?;
        // The encoder takes each bucket's own count, and the store gives running totals.
        let mut below = 0;
        let buckets = storage.sync_buckets.iter().map(|(bound, count)| (bound.as_secs_f64(), *count));
        let buckets: Vec<_> = buckets
            .chain([(f64::INFINITY, storage.syncs)])
            .map(|(bound, count)| (bound, count - std::mem::replace(&mut below, count)))
            .collect();
        page.0
            .encode_descriptor("sync_duration_seconds", "How long syncs took.", None, MetricType::Histogram)?
            .encode_histogram::<NoLabelSet>(storage.sync_time.as_secs_f64(), storage.syncs, &buckets, None)
    }

    fn queues(&self, page: &mut Page) -> fmt::Result {
        let vhosts = self.admin.broker.vhosts();
        let queues: Vec<_> = in_each(&vhosts, |vhost| vhost.queues()).collect();
        let labels =
            || queues.iter().map(|(vhost, queue)| [("vhost", &**vhost.name()), ("queue", &**queue.name())]);
        let (counts, traffic): (Vec<_>, Vec<_>) =
            queues.iter().map(|(_, queue)| (queue.counts(), queue.traffic())).unzip();
        for (name, help, read) in COUNTS {
            page.family(
                MetricType::Gauge,
                &format!("queue_{name}"),
                help,
                labels().zip(counts.iter().map(read)),
            )?;
        }
        for (name, help, read) in TRAFFIC {
            page.family(
                MetricType::Counter,
                &format!("queue_{name}"),
                help,
                labels().zip(traffic.iter().map(read)),
            )?;
        }
        Ok(())
    }
}

struct Page<'a>(DescriptorEncoder<'a>);

impl Page<'_> {
    fn gauge(&mut self, name: &str, help: &str, value: u64) -> fmt::Result {
        self.0.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(&(value as i64))
    }

    fn family(
        &mut self,
        kind: MetricType,
        name: &str,
        help: &str,
        rows: impl IntoIterator<Item = (impl EncodeLabelSet, u64)>,
    ) -> fmt::Result {
        let mut family = self.0.encode_descriptor(name, help, None, kind)?;
        rows.into_iter().try_for_each(|(labels, value)| {
            let mut metric = family.encode_family(&labels)?;
            match kind {
                MetricType::Counter => metric.encode_counter::<NoLabelSet, _, u64>(&value, None),
                _ => metric.encode_gauge(&(value as i64)),
            }
        })
    }
}
