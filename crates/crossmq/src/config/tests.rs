//! How files and variables become settings.

use super::*;

fn parse(toml: &str, variables: &[(&str, &str)]) -> Result<Config> {
    Config::parse(toml, variables.iter().map(|&(name, value)| (name.into(), value.into())))
}

fn addresses(addresses: &[&str]) -> Addresses {
    Addresses(addresses.iter().map(|address| address.parse().unwrap()).collect())
}

#[test]
fn default_listeners_are_on_both_loopback_addresses() {
    let config = parse("[mqtt]\nenabled = true", &[]).unwrap();
    assert_eq!(config.amqp.listening.listen, addresses(&["127.0.0.1:5672", "[::1]:5672"]));
    assert_eq!(config.mqtt.listening.listen, addresses(&["127.0.0.1:1883", "[::1]:1883"]));
    assert_eq!(config.stomp.listening.listen, addresses(&["127.0.0.1:61613", "[::1]:61613"]));
    assert_eq!(config.http.listening.listen, addresses(&["127.0.0.1:15672", "[::1]:15672"]));
}

#[test]
fn listen_takes_an_address_a_list_or_commas() {
    let both = addresses(&["127.0.0.1:1", "[::1]:1"]);
    for value in [r#"["127.0.0.1:1", "[::1]:1"]"#, r#"" 127.0.0.1:1 , [::1]:1""#, r#""LocalHost:1""#] {
        assert_eq!(parse(&format!("mqtt.listen = {value}"), &[]).unwrap().mqtt.listening.listen, both);
    }
    assert_eq!(
        parse("mqtt.listen = '0.0.0.0:0'", &[]).unwrap().mqtt.listening.listen,
        addresses(&["0.0.0.0:0"])
    );
}

#[test]
fn variables_override_the_file() {
    let toml = "data_dir = 'a'\nmqtt.listen = ['127.0.0.1:1']\nlog.format = 'json'\nresources.threads = 2";
    let variables = [
        ("CROSSMQ_DATA_DIR", "007"),
        ("CROSSMQ_MQTT__LISTEN", "127.0.0.1:2,[::1]:3"),
        ("CROSSMQ_STOMP__ENABLED", "false"),
        ("CROSSMQ_RESOURCES__THREADS", "3"),
        ("CROSSMQ_LOG__FORMAT", ""),
    ];
    let config = parse(toml, &variables).unwrap();
    assert_eq!(config.data_dir, Path::new("007"));
    assert_eq!(config.mqtt.listening.listen, addresses(&["127.0.0.1:2", "[::1]:3"]));
    assert_eq!((config.stomp.listening.enabled, config.resources.threads), (false, 3));
    assert_eq!(config.log.format, LogFormat::Json);
}

#[test]
fn file_saved_on_windows_or_typed_loosely_means_the_same() {
    let toml = "\u{feff}[log]\r\nlevel = ' DEBUG'\r\nformat = 'Json '\r\n\
                [resources]\r\nmemory_limit = '2 gib'\r\nmin_free_disk = 1000\r\n";
    let Config { log, resources, .. } = parse(toml, &[]).unwrap();
    assert_eq!((log.level, log.format), (Level::DEBUG, LogFormat::Json));
    assert_eq!((resources.memory_limit, resources.min_free_disk), (MemoryLimit::Bytes(2 << 30), 1000));
}

#[test]
fn error_names_the_key_and_the_value() {
    for (toml, named) in [
        ("datadir = 'x'", ["datadir", "data_dir"]),
        ("data_dir = ''", ["data_dir", "empty"]),
        ("mqtt.lisen = '127.0.0.1:1'", ["lisen", "mqtt"]),
        ("mqtt.listen = '127.0.0.1:99999'", ["mqtt.listen", "127.0.0.1:99999"]),
        ("mqtt.listen = 1884", ["mqtt.listen", "IP address and port"]),
        ("mqtt.listen = []", ["mqtt.listen", "enabled = false"]),
        ("amqp.ws_listen = '127.0.0.1:1'", ["ws_listen", "amqp"]),
        ("mqtt.proxies = ['10.0.0.0/33']", ["mqtt.proxies", "10.0.0.0/33"]),
        ("mqtt.client_certificates = 'required'", ["mqtt.client_certificates", "mqtt.tls_listen"]),
        ("allowed_origins = ['*']", ["allowed_origins", "wildcard"]),
        ("amqp.enabled = 'maybe'", ["amqp.enabled", "maybe"]),
        ("log.level = 'loud'", ["log.level", "loud"]),
        ("broker.limits.login_timeout = 30", ["broker.limits.login_timeout", "30s"]),
        ("broker.limits.message_size = 1", ["message_size", "message_bytes"]),
        ("stomp.max_headers = 'many'", ["stomp.max_headers", "many"]),
        ("resources.memory_limit = '101%'", ["resources.memory_limit", "101%"]),
        ("resources.memory_limit = 0.6", ["resources.memory_limit", "0.6"]),
        ("resources.min_free_disk = 'lots'", ["resources.min_free_disk", "lots"]),
        ("resources.max_connections = -1", ["resources.max_connections", "-1"]),
        ("resources.max_connections = 0", ["resources.max_connections", "at least 1"]),
        ("resources.threads = 1.5", ["resources.threads", "1.5"]),
        ("vhosts.a.max_connections = 'off'", ["vhosts.a.max_connections", "or \"none\""]),
        ("mqtt.max_session_expiry = 'off'", ["mqtt.max_session_expiry", "or \"none\""]),
        ("mqtt.max_keep_alive = 0", ["mqtt.max_keep_alive", "from 1 to 65535"]),
        ("amqp.heartbeat = '1day'", ["amqp.heartbeat", "65535"]),
        ("amqp.heartbeat = '500ms'", ["amqp.heartbeat", "whole seconds"]),
        ("amqp.frame_max = 4095", ["amqp.frame_max", "4KiB"]),
        ("amqp.channel_max = 0", ["amqp.channel_max", "from 1"]),
        ("amqp.version = '4.2'", ["amqp.version", "three integers"]),
        ("tls.username_from = 'cn'", ["tls.username_from", "common_name"]),
        ("mqtt.client_certificates = true", ["mqtt.client_certificates", "required"]),
        ("users.a.tags = ['admin']", ["users.a.tags", "administrator"]),
        ("\n[mqtt", ["line 2", "[mqtt"]),
    ] {
        let error = parse(toml, &[]).unwrap_err().to_string();
        assert!(named.iter().all(|name| error.contains(name)), "{toml}: {error}");
    }
    let error = parse("", &[("CROSSMQ_MQTT_LISTEN", "127.0.0.1:1")]).unwrap_err().to_string();
    assert!(error.contains("mqtt_listen"), "{error}");
}

#[test]
fn commented_file_holds_every_setting_with_its_default() {
    let file = include_str!("../../configs/crossmq.toml");
    let defaults = format!("{:#?}", Config::default());
    assert_eq!(format!("{:#?}", parse(file, &[]).unwrap()), defaults);

    // In the debug output, a field whose line does not open a struct is a setting.
    let is_setting = |&(_, value): &(&str, &str)| !value.ends_with('{') && value != "{},";
    let fields = defaults.lines().filter_map(|line| line.trim().split_once(": ")).filter(is_setting);
    let keys = file.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(" = "));
    let [mut fields, mut keys]: [Vec<_>; 2] =
        [fields.map(|field| field.0.trim_end_matches("_seconds")).collect(), keys.map(|key| key.0).collect()];
    fields.sort_unstable();
    keys.sort_unstable();
    assert_eq!(keys, fields);
}

#[test]
fn sizes_and_times_take_units() {
    let toml = "[broker]\nconsumer_timeout = 'None'\nsubscription_quota_bytes = '1.5 MB'\nlimits.login_timeout = '1m 30s'";
    let broker = parse(toml, &[("CROSSMQ_BROKER__LIMITS__MESSAGE_BYTES", "64KiB")]).unwrap().broker;
    assert_eq!((broker.consumer_timeout, broker.subscription_quota_bytes), (None, Some(1_500_000)));
    assert_eq!((broker.limits.login_timeout.as_secs(), broker.limits.message_bytes), (90, 65_536));
}

#[test]
fn protocol_settings_take_units_or_plain_numbers() {
    for toml in [
        "amqp = { heartbeat = '2min', frame_max = '64KiB' }\n\
         mqtt = { max_session_expiry = '7days', max_keep_alive = '10min' }",
        "amqp = { heartbeat = 120, frame_max = 65536 }\n\
         mqtt = { max_session_expiry_seconds = 604800, max_keep_alive_seconds = 600 }",
    ] {
        let Config { amqp, mqtt, .. } = parse(toml, &[]).unwrap();
        assert_eq!((amqp.settings.heartbeat, amqp.settings.frame_max), (120, 65_536));
        assert_eq!(mqtt.settings.max_session_expiry_seconds, Some(604_800));
        assert_eq!(mqtt.settings.max_keep_alive_seconds.map(u16::from), Some(600));
    }
    for off in ["0", "'0s'", "'None'"] {
        assert_eq!(parse(&format!("amqp.heartbeat = {off}"), &[]).unwrap().amqp.settings.heartbeat, 0);
    }
}

#[test]
fn every_default_means_the_same_with_spaces_around_it_and_windows_line_ends() {
    let loose = |line: &str| match line.split_once(" = ") {
        Some((key, value)) if !value.starts_with('[') => {
            format!("{key} = \" {} \" \r\n", value.trim_matches('"'))
        }
        _ => format!("{line}\r\n"),
    };
    let file: String = include_str!("../../configs/crossmq.toml").lines().map(loose).collect();
    assert_eq!(format!("{:?}", parse(&file, &[]).unwrap()), format!("{:?}", Config::default()));
}

#[test]
fn keywords_take_any_letter_case() {
    let toml = "tls.username_from = 'SAN_DNS'\nusers.a.tags = ['Administrator ', 'MONITORING']\n\
                vhosts.a.max_queues = 'None'\n\
                mqtt = { tls_listen = '127.0.0.1:1', client_certificates = 'Required' }";
    let config = parse(toml, &[]).unwrap();
    assert!(matches!(config.tls.username_from, crossmq_net::NameField::SanDns));
    assert_eq!(config.mqtt.listening.client_certificates, ClientCertificates::Required);
    let tags: Vec<_> = config.users["a"].tags.0.iter().map(|tag| tag.0).collect();
    assert_eq!((tags, config.vhosts["a"].max_queues), (vec!["administrator", "monitoring"], None));
}

#[test]
fn variables_lose_their_line_ends_but_passwords_and_patterns_keep_their_spaces() {
    let variables = [
        ("CROSSMQ_DATA_DIR", "/data \r"),
        ("CROSSMQ_STOMP__ENABLED", "False\r"),
        ("CROSSMQ_RESOURCES__THREADS", " 3\n"),
        ("CROSSMQ_LOG__FORMAT", "\r"),
        ("CROSSMQ_USERS__A__PASSWORD", " open sesame \r\n"),
    ];
    let config = parse("users.a.permissions = [{ vhost = 'shop ', read = '^a ' }]", &variables).unwrap();
    assert_eq!((config.data_dir.as_path(), config.log.format), (Path::new("/data"), LogFormat::Text));
    assert_eq!((config.stomp.listening.enabled, config.resources.threads), (false, 3));
    let user = &config.users["a"];
    assert_eq!(user.password.as_ref().unwrap().0, " open sesame ");
    let permissions = &user.permissions.as_ref().unwrap()[0];
    assert_eq!((permissions.vhost.as_deref(), permissions.read.as_str()), (Some("shop"), "^a "));
}
