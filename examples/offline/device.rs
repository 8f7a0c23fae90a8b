//! A device on a battery: it wakes, takes the commands that have waited in its MQTT session, and sleeps again.

use std::time::Duration;

use rumqttc::{AsyncClient, Event, MqttOptions, Packet, QoS};
use tokio::time::timeout;

const NAME: &str = "valve-7";
/// It goes back to sleep when nothing has come for this long.
const QUIET: Duration = Duration::from_secs(2);

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let url = std::env::var("MQTT_URL").unwrap_or("mqtt://localhost".into());
    let mut options = MqttOptions::parse_url(format!("{url}?client_id={NAME}"))?;
    // The broker keeps the session of this client id, and collects QoS 1 messages in it.
    options.set_clean_session(false);
    let (client, mut events) = AsyncClient::new(options, 10);

    let Event::Incoming(Packet::ConnAck(answer)) = events.poll().await? else { anyhow::bail!("no CONNACK") };
    if !answer.session_present {
        println!("new session");
        client.subscribe(format!("devices/{NAME}/commands"), QoS::AtLeastOnce).await?;
    }
    while let Ok(event) = timeout(QUIET, events.poll()).await {
        if let Event::Incoming(Packet::Publish(command)) = event? {
            println!("command: {}", String::from_utf8_lossy(&command.payload));
        }
    }

    println!("going to sleep");
    client.disconnect().await?;
    events.poll().await?;
    Ok(())
}
