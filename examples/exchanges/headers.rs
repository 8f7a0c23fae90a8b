//! A headers exchange compares a message's headers with a binding's arguments: all of them, or any.

use lapin::options::{BasicGetOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, Connection};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let url = std::env::var("AMQP_URL").unwrap_or("amqp://localhost".into());
    let connection = Connection::connect(&url, Default::default()).await?;
    let channel = connection.create_channel().await?;
    for mode in ["all", "any"] {
        let exclusive = QueueDeclareOptions { exclusive: true, ..Default::default() };
        channel.queue_declare(mode.into(), exclusive, FieldTable::default()).await?;
        let wanted = table(&[("x-match", mode), ("kind", "invoice"), ("format", "pdf")]);
        channel.queue_bind(mode.into(), "amq.headers".into(), "".into(), Default::default(), wanted).await?;
    }

    channel.confirm_select(Default::default()).await?;
    for (kind, format) in [("invoice", "pdf"), ("invoice", "csv"), ("photo", "png")] {
        let body = format!("{kind}.{format}");
        let headers = BasicProperties::default().with_headers(table(&[("kind", kind), ("format", format)]));
        let sent = channel.basic_publish(
            "amq.headers".into(),
            "".into(),
            Default::default(),
            body.as_bytes(),
            headers,
        );
        sent.await?.await?;
    }

    for mode in ["all", "any"] {
        while let Some(message) = channel.basic_get(mode.into(), BasicGetOptions { no_ack: true }).await? {
            println!("{mode}: {}", String::from_utf8_lossy(&message.data));
        }
    }
    Ok(connection.close(200, "done".into()).await?)
}

fn table(pairs: &[(&str, &str)]) -> FieldTable {
    let mut table = FieldTable::default();
    for &(name, value) in pairs {
        table.insert(name.into(), AMQPValue::LongString(value.into()));
    }
    table
}
