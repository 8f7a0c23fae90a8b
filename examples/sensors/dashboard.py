"""Shows readings over STOMP as they come. Every dashboard gets its own copy."""

import os
import signal
from urllib.parse import urlsplit

import stomp
from stomp.utils import Frame


class Dashboard(stomp.ConnectionListener):
    def on_receipt(self, frame: Frame) -> None:
        print("watching the sensors", flush=True)

    def on_message(self, frame: Frame) -> None:
        # The MQTT topic sensors/hall/temperature arrives as /topic/sensors.hall.temperature.
        room = frame.headers["destination"].split(".")[1]
        print(f"{room}: {frame.body} degrees", flush=True)


url = urlsplit(os.environ.get("STOMP_URL", "stomp://localhost"))
connection = stomp.Connection12([(url.hostname, url.port or 61613)])
connection.set_listener("dashboard", Dashboard())
connection.connect(url.username, url.password, wait=True)
connection.subscribe("/topic/sensors.*.temperature", id="1", receipt="subscribed")
signal.pause()
