//! What operators write: permission patterns, token scopes, the configuration and definitions files.
#![no_main]

use crossmq::config::fuzzing::read;
use crossmq_admin::fuzzing::round_trip;
use crossmq_fuzz::Choices;

const PATTERN: &str = r"^ a b \. $ .* . | ( ) (?! (?i) [ ] * + ? \ \b \1 é / - # {2} {client_id} {vhost}";
const SCOPE: &str = "a b * . %2F %2a % é \\ + $ | {sub} {vhost} amq.default";
const NAME: &str = "a b . / * # + é A \n";
const VALUE: &str = "0 1 -1 1.5 1e99 65536 4294967296 9223372036854775807 true none null 30s 9999999999y 1MiB \
    99EiB 60% localhost:1 [::]:1 10.0.0.0/8 https://a required . __ [0] [] {} ( / * a amq. x- headers fanout \
    x-delayed-message x-consistent-hash x-expires x-max-priority x-queue-type quorum password Administrator";

const CONFIGURATION: &str = include_str!("../../configs/crossmq.toml");
const USERS: &str = r#"[users."a"]
tags = ["management"]
limits = { "max_queues" = "1", "max_publish_rate" = 5 }
permissions = [{ "vhost" = "v", "read" = ".*" }]
topic_permissions = [{ "exchange" = "e", "write" = "^a" }]
[vhosts."v"]
"max_connections" = "none"
"#;
const DEFINITIONS: &str = r#"{
"vhosts": [{"name": "v", "metadata": {"description": "d", "tags": ["t"]}}],
"users": [{"name": "u", "password_hash": "", "hashing_algorithm": "rabbit_password_hashing_sha256",
    "tags": "management", "limits": {"max-connections": "5"}}],
"permissions": [{"user": "u", "vhost": "v", "configure": "", "write": "^a", "read": ".*"}],
"topic_permissions": [{"user": "u", "vhost": "v", "exchange": "e", "write": "^a", "read": ".*"}],
"parameters": [{"vhost": "v", "component": "vhost-limits", "name": "limits", "value": {"max-queues": 2}},
    {"component": "operator_policy", "name": "o", "value": {"pattern": "^r", "definition": {"max-length": 9}}}],
"policies": [{"vhost": "v", "name": "p", "pattern": "^q", "apply-to": "all", "priority": 1,
    "definition": {"message-ttl": 1000}}],
"exchanges": [{"vhost": "v", "name": "e", "type": "topic", "durable": true, "auto_delete": "false",
    "arguments": {"alternate-exchange": "f"}}],
"queues": [{"vhost": "v", "name": "q", "durable": true, "arguments": {"x-max-length": 5, "n": [1.5, {"a": null}]}},
    {"name": "r", "arguments": {"x-dead-letter-exchange": "e"}}],
"bindings": [{"vhost": "v", "source": "e", "destination": "q", "destination_type": "queue", "routing_key": "1"},
    {"vhost": "v", "source": "amq.headers", "destination": "e", "destination_type": "exchange",
    "routing_key": "", "arguments": {"x-match": "any", "h": 1}}]}"#;

const SECRET: &str = "hunter2";
/// Right and wrong ways to give the password `@`.
const PASSWORD_PLACES: [&str; 8] = [
    "[users.u]\npassword: @",
    "[users.u]\npassword = \"@\"",
    "[users.u]\npassword_hash = '@'",
    "[users.u]\npassword = @",
    "[users.u]\npasword = '@'",
    "[users.u]\npassword = ['@']",
    "users.u = { password = \"@\" }",
    "users.u = '@'",
];

libfuzzer_sys::fuzz_target!(init: assert_samples_are_taken(), |input: &[u8]| {
    crossmq_fuzz::within_memory(64 << 20, || run(&mut Choices::new(input)));
});

/// Changes to a sample that is refused anyway would reach little.
fn assert_samples_are_taken() {
    assert!(round_trip(DEFINITIONS.as_bytes(), None) && round_trip(DEFINITIONS.as_bytes(), Some("/")));
    read(USERS, &[]).unwrap();
}

fn run(choices: &mut Choices<'_>) {
    match choices.below(6) {
        0 => {
            let [source, topic, word] = [PATTERN, NAME, NAME].map(|words| phrase(choices, words));
            crossmq_core::fuzzing::shortcuts(&source, &topic, &word);
            crossmq_core::fuzzing::variables(&source, &word, &topic);
        }
        1 => scopes(choices),
        2 => setting(choices),
        3 => password(choices),
        _ => {
            let only_vhost = choices.pick(&[None, None, Some("/")]);
            round_trip(edited(choices, DEFINITIONS).as_bytes(), only_vhost);
        }
    }
}

/// A few of `words` in a row, now and then with any text among them.
fn phrase(choices: &mut Choices<'_>, words: &str) -> String {
    let words = Vec::from_iter(words.split(' '));
    let bytes = Vec::from_iter((0..choices.below(8)).flat_map(|_| choices.word(&words)).take(300));
    String::from_utf8_lossy(&bytes).into()
}

/// The sample with a few of its quoted strings, or of the stretches between them, changed.
fn edited(choices: &mut Choices<'_>, sample: &str) -> String {
    let mut parts = Vec::from_iter(sample.split('"').map(Vec::from));
    for _ in 0..choices.below(8) {
        let at = choices.below(parts.len());
        match choices.below(4) {
            0 => parts[at] = parts[choices.below(parts.len())].clone(),
            1 => parts[at] = phrase(choices, VALUE).into(),
            2 => {
                let text = String::from_utf8_lossy(&parts[at]);
                parts[at] = text.replacen(char::is_numeric, &phrase(choices, VALUE), 1).into();
            }
            _ => choices.mangle(&mut parts[at]),
        }
    }
    String::from_utf8_lossy(&parts.join(&b'"')).into()
}

fn scopes(choices: &mut Choices<'_>) {
    let [vhost, name] = [(); 2].map(|()| phrase(choices, NAME));
    let scopes = (0..=choices.below(3)).map(|_| {
        let start = choices.pick(&["crossmq.read:", "crossmq.write:", "crossmq.configure:", "crossmq.", ""]);
        let parts = Vec::from_iter((0..choices.pick(&[2, 3, 1, 4])).map(|_| phrase(choices, SCOPE)));
        format!("{start}{}", parts.join("/"))
    });
    crossmq_auth::fuzzing::scopes(&Vec::from_iter(scopes).join(" "), &vhost, &name);
}

/// A setting is the same from a file and from a variable.
fn setting(choices: &mut Choices<'_>) {
    let mut section = "";
    let keys =
        Vec::from_iter(CONFIGURATION.lines().filter(|line| !line.starts_with('#')).filter_map(|line| {
            section = line.strip_prefix('[').map_or(section, |name| name.trim_end_matches(']'));
            Some(format!("{section}.{}", line.split_once(" = ")?.0).trim_start_matches('.').to_owned())
        }));
    let key = &keys[choices.below(keys.len())];
    let value = phrase(choices, VALUE).replace(|letter: char| letter == '\'' || letter.is_control(), "");
    let variable = format!("CROSSMQ_{}", key.to_uppercase().replace('.', "__"));
    let (in_file, in_variable) = (read(&format!("{key} = '{value}'"), &[]), read("", &[(&variable, &value)]));
    // An empty variable counts as not set.
    assert!(
        value.trim().is_empty() || in_file.as_ref().ok() == in_variable.as_ref().ok(),
        "{key} = {value:?}"
    );
    _ = read(&format!("{key} = {value}"), &[]);
}

/// Neither the settings nor a complaint show a password, whatever is in it and whatever follows it.
fn password(choices: &mut Choices<'_>) {
    let [before, after] = [(); 2].map(|()| phrase(choices, "a \" ' \\ = # [ | : ` é"));
    let (place, rest) = (choices.pick(&PASSWORD_PLACES), edited(choices, USERS));
    // With these, the secret could become part of the next key.
    let password = format!("{}{SECRET}{after}", before.replace(['\n', '\r', ','], ""));
    let file = format!("{}\n{rest}", place.replace('@', &password));
    let variable =
        choices.pick(&["CROSSMQ_USERS__B__PASSWORD", "CROSSMQ_USERS__B", "CROSSMQ_USERS", "OTHER"]);
    let (Ok(shown) | Err(shown)) = read(&file, &[(variable, &password)]);
    assert!(!shown.contains(SECRET) || [rest, after].concat().contains(SECRET), "{file}\ngives {shown}");
}
