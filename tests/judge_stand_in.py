"""Gemini and an OpenAI-compatible endpoint, on loopback.

A request's instruction is its script: the reply to each try, the last repeating.
"""

import json
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TEXTS = {
    "yes": '{"reason": "done", "success": true}',
    "no": '{"reason": "missed", "success": false}',
    "half": '{"reason": "dropped", "steps": [true, false], "success": false}',
    "cut-off": '{"reason": "the cup is',
    "prose": "Yes, I think so.",
    "empty": "",
    "blocked": "",
}
STATUSES = {"cut-off": "incomplete", "blocked": "failed"}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server, script = self.server, json.loads(parts(request)[-1]["text"])["instruction"]
        with server.lock:
            server.requests.append(request | {"authorization": self.headers["Authorization"]})
            steps = script.split()
            step = steps[min(server.tries[script], len(steps) - 1)]
            step = "429" if len(server.requests) > server.quota else step
            server.tries[script] += 1
            server.open += 1
            server.most_open = max(server.most_open, server.open)
        time.sleep(0.3)
        with server.lock:
            server.open -= 1
        step = "404" if request["model"] == "retired" else step
        if step.isdecimal():
            key = self.headers["Authorization"] or self.headers["x-goog-api-key"]
            code, reply = int(step), {"error": {"code": int(step), "message": f"refused {key}"}}
        elif "messages" in request:
            ending = {"cut-off": "length", "blocked": "content_filter"}.get(step, "stop")
            choice = {"finish_reason": ending, "message": {"content": TEXTS.get(step, TEXTS["yes"])}}
            usage = {"prompt_tokens": 700, "completion_tokens": 30}
            code, reply = 200, {"model": "rerouted", "choices": [choice], "usage": usage}
        else:
            text = TEXTS.get(step, TEXTS["yes"])
            output = [{"type": "model_output", "content": [{"type": "text", "text": text}]}] if text else []
            code, reply = (
                200,
                {"id": "1", "model": "rerouted", "status": STATUSES.get(step, "completed"), "steps": output},
            )
            reply["usage"] = {"total_input_tokens": 700, "total_output_tokens": 10, "total_thought_tokens": 20}
        body = json.dumps(reply).encode()
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def parts(request):
    return [part for item in request.get("input") or request["messages"] for part in item.get("content", [item])]


class StandIn(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.lock, self.requests, self.tries = threading.Lock(), [], Counter()
        self.open = self.most_open = 0
        self.quota = float("inf")
        threading.Thread(target=self.serve_forever, daemon=True).start()
