"""A demo portal that lasts for one run. It has no mail relay and no identity provider."""

import contextlib
import http.client
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    text: str


@dataclass
class Demo:
    address: str
    folder: Path
    people: dict[str, dict[str, str]]

    def bearer(self, role: str) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.people[role]['token']}"}

    def send(self, method: str, path: str, headers: dict[str, str], body: bytes = b"") -> Reply:
        with contextlib.closing(http.client.HTTPConnection(self.address, timeout=120)) as link:
            link.request(method, path, body, headers)
            reply = link.getresponse()
            return Reply(reply.status, reply.headers, reply.read().decode(errors="replace"))


@contextlib.contextmanager
def running(purser: str) -> Iterator[Demo]:
    """Prints the portal's errors as they happen, and fails unless the audit is clean at the end."""
    is_setting = ("PURSER_", "DATABASE_URL")
    environment = {
        name: value for name, value in os.environ.items()
        if name == "PURSER_POSTGRES_BIN" or not name.startswith(is_setting)
    } | {"PURSER_LOG": "error"}
    with tempfile.TemporaryDirectory(prefix="purser-fuzz-") as folder:
        command = [purser, "demo", "--paused", "--listen", "127.0.0.1:0", "--data", folder]
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as demo:
            try:
                greeting = next(it for it in demo.stdout or [] if "running at http://" in it)
                people = json.loads(Path(folder, "tokens.json").read_text())
                yield Demo(greeting.split("http://")[1].split(",")[0], Path(folder), people)
                subprocess.run([purser, "audit", "--data", folder], env=environment, check=True)
            finally:
                demo.terminate()
