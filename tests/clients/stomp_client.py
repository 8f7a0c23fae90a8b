"""STOMP 1.2 through stomp.py. all_pairs.py describes the arguments."""

import sys
from queue import SimpleQueue

import certificates
import stomp
from stomp.utils import Frame

action, port, argument = sys.argv[1:]
messages: SimpleQueue[Frame] = SimpleQueue()
receipts: SimpleQueue[Frame] = SimpleQueue()
listener = stomp.ConnectionListener()
listener.on_message = messages.put
listener.on_receipt = receipts.put
connection = stomp.Connection12([("127.0.0.1", int(port))], auto_decode=False)
if certificates.FOLDER:
    connection.set_ssl(
        [("127.0.0.1", int(port))], certificates.KEY, certificates.CERTIFICATE, certificates.CA
    )
connection.set_listener("", listener)
connection.connect(wait=True)
if action == "send":
    for line in sys.stdin:
        headers = {"sender": argument, "receipt": "sent"}
        connection.send(f"/topic/clients.{argument}", bytes.fromhex(line), "application/x-test", headers)
        receipts.get()
else:
    connection.subscribe("/topic/clients.*", id="1", ack="client-individual", receipt="subscribed")
    receipts.get()
    print("ready", flush=True)
    for _ in range(int(argument)):
        frame = messages.get()
        connection.ack(frame.headers["ack"])
        print(*(frame.headers[name] for name in ["destination", "content-type", "sender"]), frame.body.hex())
connection.disconnect(receipt="gone")
