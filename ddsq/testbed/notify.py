"""Sends a notification through Apprise, in a process of its own: it is large, and a service may hang."""

import json
import subprocess
import sys

from pydantic import SecretStr

TIMEOUT_SEC = 30
UNKNOWN_URL = 3


def notify(url: SecretStr, title: str, body: str) -> str | None:
    """Why it was not sent, if it was not. The URL holds a secret, so it travels by stdin and is never shown."""
    message = json.dumps([url.get_secret_value(), f"ddsq: {title}", body])
    try:
        command = [sys.executable, "-m", __name__]
        status = subprocess.run(
            command, input=message.encode(), capture_output=True, timeout=TIMEOUT_SEC
        ).returncode
    except subprocess.TimeoutExpired:
        return "the service did not answer"
    if status == UNKNOWN_URL:
        return "Apprise does not understand the URL"
    return "the service refused it or cannot be reached" if status else None


def _send(url: str, title: str, body: str) -> int:
    import apprise

    services = apprise.Apprise()
    if not services.add(url):
        return UNKNOWN_URL
    return 0 if services.notify(title=title, body=body, body_format=apprise.NotifyFormat.TEXT) else 1


if __name__ == "__main__":
    sys.exit(_send(*json.load(sys.stdin)))
