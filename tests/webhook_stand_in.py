"""Slack's incoming webhook, on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.texts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"])
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


class Webhook(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.texts, self.status = f"http://127.0.0.1:{self.server_port}/services/s3cret", [], 200
        threading.Thread(target=self.serve_forever, daemon=True).start()
