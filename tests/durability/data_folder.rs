//! The data folder: its lock, backups, damage, and folders that earlier releases wrote.

use std::fs;
use std::path::{Path, PathBuf};

use super::state::everything;
use crate::harness::Daemon;
use crate::harness::amqp::{self, Amqp};

fn files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

fn copy(folder: &Path, new_folder: &Path) {
    fs::create_dir(new_folder).unwrap();
    for file in files(folder) {
        fs::copy(&file, new_folder.join(file.file_name().unwrap())).unwrap();
    }
}

async fn start_on_a_copy_of(folder: &Path) -> Daemon {
    let mut daemon = Daemon::new("");
    copy(folder, &daemon.path("data"));
    daemon.restart().await;
    daemon
}

#[tokio::test]
async fn second_daemon_on_the_same_folder_is_refused() {
    let daemon = Daemon::start().await;
    let error = daemon.run(&[]).await.unwrap_err();
    assert!(error.contains(r#""data" is in use"#), "{error}");
    assert_eq!(Amqp::connect(&daemon).await.declare("still served").await, 0);
}

#[tokio::test]
async fn backup_of_a_busy_daemon_holds_all_that_was_confirmed_before() {
    let daemon = Daemon::start().await;
    let _open = everything::leave(&daemon).await;
    let amqp = Amqp::connect(&daemon).await;
    amqp.declare("busy").await;
    let publish = async |numbers: std::ops::Range<u32>| {
        for number in numbers {
            amqp.publish("", "busy", &number.to_be_bytes()).await;
        }
    };
    publish(0..20).await;
    tokio::select! {
        () = publish(20..u32::MAX) => {}
        backup = daemon.run(&["backup", "copy"]) => drop(backup.unwrap()),
    }
    assert!(daemon.run(&["backup", "copy"]).await.unwrap_err().contains("not empty"));

    let restored = start_on_a_copy_of(&daemon.path("copy")).await;
    everything::find(&restored).await;
    let amqp = Amqp::connect(&restored).await;
    let count = amqp.declare("busy").await;
    assert!(count >= 20);
    let mut consumer = amqp.consume("busy").await;
    for number in 0..count {
        assert_eq!(amqp::next(&mut consumer).await.data, number.to_be_bytes());
    }
}

#[tokio::test]
async fn damage_is_named_and_the_rest_is_salvaged() {
    let mut daemon = Daemon::start().await;
    let amqp = Amqp::connect(&daemon).await;
    amqp.declare("letters").await;
    for body in ["first", "the damaged one", "third", "fourth"] {
        amqp.publish("", "letters", body.as_bytes()).await;
    }
    daemon.kill().await;
    assert!(daemon.run(&["check"]).await.unwrap().contains("no damage found"));

    let damaged = files(&daemon.path("data")).find(|file| {
        let mut bytes = fs::read(file).unwrap();
        let Some(offset) = bytes.windows(7).position(|window| window == b"damaged") else { return false };
        bytes[offset] ^= 1;
        fs::write(file, bytes).is_ok()
    });
    let name = damaged.unwrap().file_name().unwrap().to_str().unwrap().to_owned();
    for arguments in [&[][..], &["check"], &["backup", "copy"]] {
        let error = daemon.run(arguments).await.unwrap_err();
        assert!([&name, "offset", "crossmq salvage"].iter().all(|word| error.contains(word)), "{error}");
    }

    assert!(daemon.run(&["salvage", "whole"]).await.unwrap().contains("lost: 1 messages"));
    let salvaged = start_on_a_copy_of(&daemon.path("whole")).await;
    let amqp = Amqp::connect(&salvaged).await;
    for body in ["first", "third", "fourth"] {
        assert_eq!(amqp.get("letters").await.unwrap().data, body.as_bytes());
    }
}

/// With `NEW_FIXTURE` set to a path, the folder is kept there: a new format needs a fixture of its own.
#[tokio::test]
async fn folder_of_a_stopped_daemon_can_be_copied() {
    let mut daemon = Daemon::start().await;
    let _open = everything::leave(&daemon).await;
    daemon.stop().await;
    everything::find(&start_on_a_copy_of(&daemon.path("data")).await).await;
    if let Some(fixture) = std::env::var_os("NEW_FIXTURE") {
        copy(&daemon.path("data"), fixture.as_ref());
    }
}

#[tokio::test]
async fn folder_in_the_first_format_opens_whole() {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/format-1");
    let daemon = start_on_a_copy_of(&fixture).await;
    daemon.run(&["check"]).await.unwrap();
    everything::find(&daemon).await;
}
