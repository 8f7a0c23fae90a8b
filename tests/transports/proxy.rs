//! Who is believed about a client's address.

use super::*;

const FROM_HERE: &str = "PROXY TCP4 127.0.0.1 127.0.0.1 40000 61613\r\n";

#[tokio::test]
async fn proxied_client_is_local_only_if_the_header_says_so() {
    let daemon = Daemon::with_config("stomp.proxies = ['127.0.0.0/8']").await;
    for (header, answer) in [
        (FROM_HERE, "CONNECTED"),
        ("PROXY TCP4 192.0.2.7 127.0.0.1 40000 61613\r\n", "ERROR"),
        ("PROXY UNKNOWN\r\n", "ERROR"),
        ("\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c\x7f\0\0\x01\x7f\0\0\x01\0\x01\0\x02", "CONNECTED"),
        ("\r\n\r\n\0\r\nQUIT\n\x20\0\0\0", "ERROR"),
        ("", ""),
    ] {
        let mut client = connect(&daemon, "STOMP").await;
        assert_eq!(ask(&mut client, &format!("{header}{ANONYMOUS}")).await, answer, "{header:?}");
    }
    daemon.wait_for_log("192.0.2.7:40000").await;
    daemon.wait_for_log("sent no PROXY header").await;
}

#[tokio::test]
async fn header_from_an_unlisted_address_is_refused() {
    let daemon = Daemon::with_config("stomp.proxies = ['192.0.2.1']").await;
    assert_eq!(ask(&mut connect(&daemon, "STOMP").await, ANONYMOUS).await, "CONNECTED");
    assert_eq!(ask(&mut connect(&daemon, "STOMP").await, &format!("{FROM_HERE}{ANONYMOUS}")).await, "ERROR");
}

#[tokio::test]
async fn header_comes_before_tls() {
    let daemon = start_with_tls("stomp.proxies = '127.0.0.1'\nstomp.tls_listen = '127.0.0.1:0'").await;
    let mut client = connect(&daemon, "STOMP+TLS").await;
    send(&mut client, FROM_HERE).await;
    assert_eq!(ask(&mut secure(&daemon, client, None).await, ANONYMOUS).await, "CONNECTED");
}
