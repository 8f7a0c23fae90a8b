//! How files and variables become settings.

use super::*;

fn parse(toml: &str, variables: &[(&str, &str)]) -> Result<Config> {
    let variables = variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    Config::parse(toml, Environment::default().source(Some(variables)))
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
        ("mqtt.listen = 1884", ["mqtt.listen", "1884"]),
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
    let file = include_str!("../../../../configs/crossmq.toml");
    let defaults = format!("{:#?}", Config::default());
    assert_eq!(format!("{:#?}", parse(file, &[]).unwrap()), defaults);

    // In the debug output, a field whose line does not open a struct is a setting.
    let is_setting = |&(_, value): &(&str, &str)| !value.ends_with('{') && value != "{}," && value != "Http,";
    let fields = defaults.lines().filter_map(|line| line.trim().split_once(": ")).filter(is_setting);
    let keys = file.lines().filter(|line| !line.starts_with("# "));
    let keys = keys.filter_map(|line| line.trim_start_matches('#').split_once(" = "));
    let [mut fields, mut keys]: [Vec<_>; 2] =
        [fields.map(|field| field.0).collect(), keys.map(|key| key.0).collect()];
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
