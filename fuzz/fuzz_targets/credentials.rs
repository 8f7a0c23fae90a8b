//! Password hashes, and Mosquitto's password files.
#![no_main]

use crossmq_auth::{mosquitto_users, recognize_hash};

const STARTS: [&str; 6] = ["", "u:", "u:$6$", "u:$7$101$", "u:$argon2id$v=19$m=", "\u{feff}u:"];

libfuzzer_sys::fuzz_target!(|input: &[u8]| crossmq_fuzz::parse(input, |mut choices| {
    let start = choices.pick(&STARTS);
    let file = [start, &String::from_utf8_lossy(choices.rest())].concat();
    let users = mosquitto_users(&file);
    assert_eq!(users, mosquitto_users(&file.replace('\n', "\r\n")), "line ends make a difference");
    match users {
        Ok(users) => users.into_iter().for_each(|(_, hash)| assert_eq!(recognize_hash(&hash.hash), Ok(hash))),
        Err(reason) => assert!(reason.starts_with("line ") && reason.len() < 100, "{reason}"),
    }
}));
