//! Rules that confine devices, and what a change of them does to sessions and wills.

use rumqttc::v5::mqttbytes::v5::LastWill;

use super::*;

fn devices(pattern: &str) -> String {
    format!(
        "{USERS}[users.device]\npassword = 'device'\npermissions = [{{ write = 'amq.topic', read = 'amq.topic' }}]\n\
         topic_permissions = [{{ write = '{pattern}', read = '{pattern}' }}]"
    )
}

#[tokio::test]
async fn one_rule_confines_each_device_to_its_subtree() {
    let daemon = Daemon::with_config(&devices(r"^devices\.{client_id}\..*")).await;
    let mut admin = mqtt(&daemon, "admin", "admin").await;
    for (id, foreign) in [
        ("b", "devices/a/#"),
        ("a.b", "devices/a/b/#"),
        ("*", "devices/+/#"),
        (".*", "devices/a/#"),
        ("a/b", "devices/a/b/#"),
    ] {
        assert_eq!(subscribe(&mut mqtt(&daemon, "device", id).await, foreign).await, None, "{id}");
        if !id.contains('/') {
            let mut device = mqtt(&daemon, "device", id).await;
            subscribe(&mut device, &format!("devices/{id}/#")).await.unwrap();
            admin.publish("devices/a/b/x", QoS::AtLeastOnce, b"foreign").await;
            device.publish(&format!("devices/{id}/x"), QoS::AtLeastOnce, b"own").await;
            assert_eq!(device.next().await.payload, "own", "{id}");
        }
    }
    let mut hash = mqtt(&daemon, "device", "#").await;
    assert_eq!(subscribe(&mut hash, "devices/#").await, None);
}

fn lasting(daemon: &Daemon, user: &str, client_id: &str) -> rumqttc::v5::MqttOptions {
    let mut options = mqtt_options(daemon, user, user, client_id);
    options.set_clean_start(false).set_session_expiry_interval(Some(3600));
    options
}

#[tokio::test]
async fn session_belongs_to_its_user_online_and_offline() {
    let mut daemon = Daemon::with_config(USERS).await;
    let _online = Mqtt::with_options(lasting(&daemon, "insider", "c")).await;
    assert!(try_mqtt(lasting(&daemon, "outsider", "c")).await.is_err());
    daemon.stop().await;
    daemon.restart().await;
    assert!(try_mqtt(mqtt_options(&daemon, "outsider", "outsider", "c")).await.is_err());
    assert!(Mqtt::with_options(lasting(&daemon, "insider", "c")).await.connack.session_present);
}

#[tokio::test]
async fn narrowed_right_holds_for_a_stored_session_and_its_groups() {
    let mut daemon = Daemon::with_config(&devices(r"^[tu]\.")).await;
    let mut device = Mqtt::with_options(lasting(&daemon, "device", "c")).await;
    subscribe(&mut device, "t/+").await.unwrap();
    subscribe(&mut device, "$share/g/u/+").await.unwrap();
    daemon.stop().await;
    std::fs::write(daemon.path("crossmq.toml"), devices(r"^[tu]\.[^s]")).unwrap();
    daemon.restart().await;
    let mut admin = mqtt(&daemon, "admin", "admin").await;
    for topic in ["t/secret", "u/secret", "t/visible"] {
        admin.publish(topic, QoS::AtLeastOnce, b"").await;
    }
    let mut device = Mqtt::with_options(lasting(&daemon, "device", "c")).await;
    assert_eq!(device.next().await.topic, "t/visible");
    for topic in ["u/secret", "u/visible"] {
        admin.publish(topic, QoS::AtLeastOnce, b"").await;
    }
    assert_eq!(device.next().await.topic, "u/visible");
}

#[tokio::test]
async fn will_needs_its_right_when_it_is_published() {
    let daemon = Daemon::with_config(&devices(r"^t\.")).await;
    let mut admin = mqtt(&daemon, "admin", "admin").await;
    admin.subscribe("t/#", QoS::AtLeastOnce).await;
    let mut options = mqtt_options(&daemon, "device", "device", "c");
    options.set_last_will(LastWill::new("t/secret", "", QoS::AtLeastOnce, false, None));
    let _first = Mqtt::with_options(options).await;
    reload(&daemon, &devices(r"^t\.[^s]")).await.unwrap();
    // A takeover is answered only after the older connection has ended.
    mqtt(&daemon, "device", "c").await.publish("t/visible", QoS::AtLeastOnce, b"").await;
    assert_eq!(admin.next().await.topic, "t/visible");
}

#[tokio::test]
async fn removed_user_loses_its_connections_and_sessions() {
    let daemon = Daemon::with_config(&devices(".*")).await;
    let amqp = amqp(&daemon, "device", "device").await.unwrap();
    let mut stomp = stomp(&daemon, "device", "device").await.unwrap();
    let mut session = Mqtt::with_options(lasting(&daemon, "device", "c")).await;
    let mut bystander = mqtt(&daemon, "admin", "admin").await;
    reload(&daemon, USERS).await.unwrap();
    stomp.expect("ERROR").await;
    assert!(session.take(|_| false).await.is_none());
    until(async || !amqp.connection.status().connected()).await;
    bystander.publish("t", QoS::AtLeastOnce, b"").await;
    reload(&daemon, &devices(".*")).await.unwrap();
    assert!(!Mqtt::with_options(lasting(&daemon, "device", "c")).await.connack.session_present);
}

#[tokio::test]
async fn look_ahead_keeps_a_wildcard_from_a_subtree_through_a_restart() {
    let mut daemon = Daemon::with_config(&devices(r"^t\.(?!secret\.).*")).await;
    let mut device = Mqtt::with_options(lasting(&daemon, "device", "c")).await;
    assert_eq!(subscribe(&mut device, "t/secret/#").await, None);
    subscribe(&mut device, "t/#").await.unwrap();
    daemon.stop().await;
    daemon.restart().await;
    let mut admin = mqtt(&daemon, "admin", "admin").await;
    for topic in ["t/secret/a", "t/secrets"] {
        admin.publish(topic, QoS::AtLeastOnce, b"").await;
    }
    assert_eq!(Mqtt::with_options(lasting(&daemon, "device", "c")).await.next().await.topic, "t/secrets");
}
