"""An ntfy server for one topic: it keeps what Hermes sends, and streams what the user types to a gateway."""

import json
import queue
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.programs import until

JOINER = "\u2060"


class Phone(ThreadingHTTPServer):
    def __init__(self, listener):
        super().__init__(None, Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.env_file = f"NTFY_SERVER_URL={url}\nNTFY_TOPIC=alerts\nNTFY_ALLOWED_USERS=alerts\n"
        self.received, self.typed = [], queue.Queue()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.typed.put(None)
        self.shutdown()
        self.socket.close()

    def take(self):
        """Return all that has arrived since the last call, as a reader sees it."""
        received, self.received = self.received, []
        return "\n".join(received).replace(JOINER, "")

    def ask(self, text, expecting):
        """Type a message, and return the replies up to the one with this text."""
        self.take()
        self.typed.put(text)
        try:
            until(lambda: any(expecting in reply.replace(JOINER, "") for reply in self.received), seconds=240)
        except AssertionError:
            raise AssertionError(f"{text!r} got {self.received}") from None
        return self.take()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.send_response(200)
        self.end_headers()

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        while True:
            try:
                text = self.server.typed.get(timeout=20)
            except queue.Empty:
                self.wfile.write(b'{"event": "keepalive"}\n')
                continue
            if text is None:
                return
            event = {"id": uuid.uuid4().hex, "event": "message", "topic": "alerts", "message": text}
            self.wfile.write(json.dumps(event).encode() + b"\n")

    def log_message(self, *_):
        pass
