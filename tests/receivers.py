"""Local stand-ins for the alert services. Each refuses what its documentation says it refuses."""

import base64
import email.policy
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller
from standardwebhooks import Webhook, WebhookVerificationError

from metadata_app.operations.database import free_port

SECRET = "whsec_" + base64.b64encode(b"k" * 32).decode()
ROUTING_KEY = "r" * 32


class Receiver:
    """`answers` are given first, as (status, headers). `received` holds what it accepted."""

    def __init__(self):
        self.received, self.tries, self.answers, self.times = [], [], [], []
        self.may_answer = threading.Event()
        self.may_answer.set()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                receiver.tries.append(dict(self.headers))
                receiver.may_answer.wait(60)
                status, headers = receiver.answers.pop(0) if receiver.answers else (None, {})
                status = status or receiver.judge(body, dict(self.headers))
                if status < 300:
                    receiver.received.append(json.loads(body))
                    receiver.times.append(time.time())
                self.send_response(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.handle_error = lambda *_: None  # A sender that was killed.
        self.url = f"http://127.0.0.1:{self.server.server_port}/secret-path"
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.may_answer.set()
        self.server.shutdown()
        self.server.server_close()

    def is_over(self, count, seconds):
        return sum(at > time.time() - seconds for at in self.times) >= count


class Hook(Receiver):
    def judge(self, body, headers):
        try:
            Webhook(SECRET).verify(body, headers)
        except WebhookVerificationError:
            return 401
        return 204

    @property
    def types(self):
        return [payload["type"] for payload in self.received]


class Slack(Receiver):
    def judge(self, body, headers):
        blocks = json.loads(body)["blocks"]
        limits = {"header": 150, "section": 3_000}
        is_valid = len(blocks) <= 50 and all(
            0 < len(block["text"]["text"]) <= limits[block["type"]]
            if block["type"] in limits
            else 0 < len(block["elements"]) <= 10
            for block in blocks
        )
        return 429 if self.is_over(1, 1) else 200 if is_valid else 400

    @property
    def mentions(self):
        """What Slack would turn into a mention."""
        found = []
        for payload in self.received:
            parts = [p for b in payload["blocks"] for p in b.get("elements") or [b["text"]]]
            for part in [*parts, {"type": "plain_text", "text": payload["text"]}]:
                found += re.findall(r"<[!@#][^>]*>", part["text"])
                if part["type"] == "mrkdwn" and not part.get("verbatim"):
                    found += re.findall(r"[@#]\w+", part["text"])
        return found


class Teams(Receiver):
    def judge(self, body, headers):
        [attachment] = json.loads(body)["attachments"]
        is_card = attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
        if not (is_card and attachment["content"]["type"] == "AdaptiveCard"):
            return 400
        return 429 if self.is_over(25, 300) else 413 if len(body) > 20_000 else 202


class PagerDuty(Receiver):
    """One service. Another key is another service, with alerts of its own."""

    def __init__(self, key=ROUTING_KEY):
        super().__init__()
        self.key, self.alerts = key, {}

    def judge(self, body, headers):
        event = json.loads(body)
        action, key, payload = event["event_action"], event["dedup_key"], event.get("payload", {})
        is_whole = action != "trigger" or (
            0 < len(payload["summary"]) <= 1_024
            and payload["source"]
            and payload["severity"] in ("critical", "error", "warning", "info")
        )
        if not is_whole or event["routing_key"] != self.key or len(key) > 255:
            return 400
        if len(body) > 512_000:
            return 400
        if self.is_over(120, 60):
            return 429
        if action == "trigger" or self.alerts.get(key) in ("trigger", "acknowledge"):
            self.alerts[key] = action
        return 202


class MailServer:
    def __init__(self):
        self.received, self.answers, self.port = [], [], free_port()
        self.controller = Controller(self, "127.0.0.1", self.port)

    def __enter__(self):
        self.controller.start()
        return self

    def __exit__(self, *_):
        self.controller.stop()

    async def handle_DATA(self, server, session, envelope):
        if self.answers:
            return self.answers.pop(0)
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        message.recipients = envelope.rcpt_tos
        self.received.append(message)
        return "250 OK"

    def use(self):
        from outbox.models import Site

        details = {"mail_security": "none", "mail_sender": "headwater@example.com"}
        Site(id=1, mail_host="127.0.0.1", mail_port=self.port, **details).save()
        return self
