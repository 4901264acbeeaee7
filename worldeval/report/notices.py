"""Results for other programs: Markdown for Prefect, and the message of the webhook."""

import os
import re
from collections import Counter
from html import escape

import httpx

from worldeval.errors import WorldEvalError
from worldeval.report import words

WEBHOOK = "WORLDEVAL_WEBHOOK_URL"  # in the environment, since the address is itself the secret
MOST_LINES = 10
ORDER = "promote", "unsafe", "inconclusive", "hold"


def markdown(text: str) -> str:
    """The same text, of which Markdown makes nothing."""
    return re.sub(r"[^\w ,]|_", lambda sign: f"&#{ord(sign[0])};", text)


def message(summary: words.Summary, links: dict[str, str]) -> str:
    decisions = sorted(summary["promotion"]["decisions"], key=lambda each: ORDER.index(each["decision"]))
    lines = [f"{summary['project']}: {words.headline(summary)}", *summary["trust"]["reasons"][:3]]
    lines += [f"{each['checkpoint']}: {each['decision']}. {each['reason']}" for each in decisions[:MOST_LINES]]
    if rest := Counter(each["decision"] for each in decisions[MOST_LINES:]):
        lines.append(f"And {', '.join(f'{count} more {name}' for name, count in rest.items())}.")
    return "\n".join([*lines, *(f"{name}: {link}" for name, link in links.items())])


def send(text: str) -> None:
    """In the form of Slack's incoming webhooks, where one is set."""
    if not (address := os.environ.get(WEBHOOK)):
        return
    try:
        with httpx.Client(transport=httpx.HTTPTransport(retries=3), timeout=30) as client:
            reply = client.post(address, json={"text": escape(text, quote=False), "mrkdwn": False})
        fault = None if reply.is_success else f"status {reply.status_code}"
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        fault = type(error).__name__  # its message may hold the address
    if fault:
        raise WorldEvalError(f"The webhook failed with {fault}. Check {WEBHOOK}. The message was:\n{text}")
