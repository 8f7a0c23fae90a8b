"""Drives the management API with two clients that were written for RabbitMQ's. The argument is the binary."""

import sys

from amqpstorm import Connection
from amqpstorm.management import ApiError, ManagementApi
from processes import daemon
from pyrabbit2.api import Client


def with_amqpstorm(http: str, amqp: str) -> None:
    api = ManagementApi(f"http://127.0.0.1:{http}", "guest", "guest")
    assert api.aliveness_test("/") == {"status": "ok"}
    assert api.whoami()["name"] == "guest"
    assert [node["name"] for node in api.nodes()] == [api.overview()["node"]]
    api.virtual_host.create("plant")
    api.user.create("app", "secret", tags="management")
    api.user.set_permission("app", "plant")
    assert api.user.get_permission("app", "plant")["read"] == ".*"

    api.exchange.declare("events", "topic", "plant")
    api.queue.declare("orders", "plant", durable=True)
    api.queue.bind("orders", "events", "order.new", "plant")
    assert api.basic.publish("one", "order.new", "events", "plant") == {"routed": True}
    assert [queue["name"] for queue in api.queue.list("plant", name="ord", page_size=1)] == ["orders"]
    assert [message.body for message in api.basic.get("orders", "plant")] == ["one"]
    api.queue.unbind("orders", "events", "order.new", "plant")
    assert api.exchange.bindings("events", "plant") == []

    with Connection("127.0.0.1", "app", "secret", int(amqp), virtual_host="plant") as connection:
        connection.channel()
        assert [api.connection.get(each["name"])["user"] for each in api.connection.list()] == ["app"]
        assert [api.channel.get(each["name"])["number"] for each in api.channel.list()] == [1]

    api.virtual_host.delete("plant")
    try:
        api.queue.get("orders", "plant")
        raise AssertionError("the queue outlived its vhost")
    except ApiError as error:
        assert error.error_code == 404


def with_pyrabbit(http: str) -> None:
    client = Client(f"127.0.0.1:{http}", "guest", "guest")
    assert client.is_alive()
    client.create_vhost("shop")
    client.create_exchange("shop", "events", "direct")
    client.create_queue("shop", "orders")
    client.create_binding("shop", "events", "orders", "new")
    client.create_policy("shop", "short", pattern="^orders$", definition={"max-length": 2})
    for body in ["one", "two", "three"]:
        assert client.publish("shop", "events", "new", body)
    assert client.get_queue_depth("shop", "orders") == 2
    client.purge_queue("shop", "orders")
    assert client.get_queue_depth("shop", "orders") == 0
    client.delete_binding("shop", "events", "orders", "new")
    assert not client.publish("shop", "events", "new", "lost")
    client.delete_vhost("shop")
    assert client.get_vhost_names() == ["/"]


with daemon(sys.argv[1], {}) as ports:
    with_amqpstorm(ports["HTTP"], ports["AMQP"])
    print("ok: AMQPStorm's management module")
    with_pyrabbit(ports["HTTP"])
    print("ok: pyrabbit2")
