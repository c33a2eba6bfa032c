#!/usr/bin/env python3
"""Walks a demo's pages as each role, and sends every form with one field after another spoilt.

It fails on a 5xx, and on typed markup that comes back as markup.
"""

import argparse
import random
import re
import sys
from collections import Counter, deque
from dataclasses import dataclass, field
from datetime import date, timedelta
from html.parser import HTMLParser
from urllib.parse import parse_qsl, urlencode, urljoin, urlsplit

import demo

MARKUP = "\"'><x-typed onx=1>"
SPOILT = [
    MARKUP, "9223372036854775807", "-9223372036854775808", "4294967295", "999999999999", "0", "-1",
    "9999-12-31", "0000-01-01", "9999-12-31T23:59", "a\0b", "İé😀" * 700, "a\r\nb: c", "NaN", "%_\\",
]
# These make the portal connect to what is typed, or would lock the walk out.
LEFT_OUT = re.compile(
    r"sign-on|unix-groups|webhooks|doi-service|"
    r"sign-in|sign-out|run-as|/password|/totp|/authenticator"
)


@dataclass
class Form:
    method: str
    action: str
    values: dict[str, str] = field(default_factory=dict)


class Page(HTMLParser):
    """Its links, and its forms with the empty fields filled in."""

    def __init__(self, path: str, text: str) -> None:
        super().__init__()
        self.path, self.select, self.is_in_form = path, "", False
        self.links: list[str] = []
        self.forms: list[Form] = []
        self.has_typed_markup = False
        self.feed(text)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        name, kind = given.get("name", ""), given.get("type", "")
        self.has_typed_markup |= tag == "x-typed" or "onx" in given
        if tag == "a" and re.match("/(?!/)", given.get("href", "")):
            self.links.append(given["href"].split("#")[0])
        elif tag == "form":
            action = urlsplit(urljoin(self.path, given.get("action", ""))).path
            self.forms.append(Form(given.get("method", "get").upper(), action))
            self.is_in_form = True
        elif not self.is_in_form:
            pass
        elif tag == "select":
            self.select = name
        elif tag == "option" and not self.forms[-1].values.get(self.select):
            self.forms[-1].values[self.select] = given.get("value", "")
        elif tag in ("input", "textarea") and name and kind != "file":
            soon = str(date.today() + timedelta(40 if re.search("end|until|to", name) else 10))
            usual = {"date": soon, "datetime-local": f"{soon}T10:00", "hidden": ""}.get(kind, "2")
            is_filter = self.forms[-1].method == "GET"
            self.forms[-1].values.setdefault(name, given.get("value") or usual * (not is_filter))

    def handle_endtag(self, tag: str) -> None:
        self.is_in_form &= tag != "form"


def shape(path: str) -> str:
    """The same for the pages of two records of one kind."""
    parts = urlsplit(path)
    route = re.sub(r"(?<=^/projects/)[^/]+|(?<=^/people/)[^/]+|\d+", "*", parts.path)
    return f"{route}?{sorted(name for name, _ in parse_qsl(parts.query))}"


class Walk:
    def __init__(self, portal: demo.Demo, values: int, chance: random.Random) -> None:
        self.portal, self.values, self.chance = portal, values, chance
        self.headers = {"Sec-Fetch-Site": "same-origin"}
        self.statuses: Counter[int] = Counter()
        self.finds = 0
        self.tried: set[str] = set()

    def open(self, method: str, path: str, values: dict[str, str]) -> Page:
        query = urlencode(values)
        target = f"{path}?{query}" if method == "GET" and query else path
        reply = self.portal.send(method, target, self.headers, query.encode() * (method == "POST"))
        self.statuses[reply.status] += 1
        if cookie := reply.headers["Set-Cookie"]:
            self.headers["Cookie"] = cookie.split(";")[0]
        page = Page(path, reply.text if reply.headers.get_content_subtype() == "html" else "")
        if reply.status >= 500 or page.has_typed_markup:
            self.finds += 1
            short = {name: value[:24] for name, value in values.items()}
            fault = "markup" if page.has_typed_markup else reply.status
            print(f"{fault}: {method} {path[:200]} {short}", flush=True)
        if method == "POST" and reply.headers.get("Location", "").startswith("/"):
            return self.open("GET", reply.headers["Location"].split("#")[0], {})
        return page

    def spoil(self, form: Form) -> None:
        kind = f"{form.method} {shape(form.action)} {sorted(form.values)}"
        if kind in self.tried or LEFT_OUT.search(form.action) or "issuer" in form.values:
            return
        self.tried.add(kind)
        for name in [it for it in form.values if it not in ("_form", "_retry_key")][:40]:
            for value in [MARKUP] + self.chance.sample(SPOILT[1:], self.values):
                values = form.values | {name: value}
                if "_retry_key" in values:
                    values["_retry_key"] = str(self.chance.random())
                page = self.open(form.method, form.action, values)
                for review in page.forms:
                    if review.action == form.action and "_confirmed" in review.values:
                        confirmed = {"_confirmed": review.values["_confirmed"]}
                        self.open("POST", form.action, values | confirmed)

    def as_role(self, role: str, is_spoiling: bool) -> None:
        self.open("POST", "/demo/sign-in", {"user": self.portal.people[role]["user"]})
        waiting, seen, forms = deque(["/"]), Counter(["/"]), []
        while waiting:
            path = waiting.popleft()
            page, parts = self.open("GET", path, {}), urlsplit(path)
            forms += page.forms + [Form("GET", parts.path, dict(parse_qsl(parts.query)))]
            for link in page.links:
                if seen[shape(link)] < 2 and not seen[link] and not LEFT_OUT.search(link):
                    seen.update([link, shape(link)])
                    waiting.append(link)
        for form in forms * is_spoiling:
            # Another person's form must not change the roles of those who walk.
            if not any(f"/{it['user']}" in form.action for it in self.portal.people.values()):
                self.spoil(form)


def main() -> int:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("purser", help="the binary; a debug build also finds overflows")
    arguments.add_argument("--values", type=int, default=3, help="of 14, for each field")
    arguments.add_argument("--seed", type=int, default=1)
    given = arguments.parse_args()
    with demo.running(given.purser) as portal:
        walk = Walk(portal, given.values, random.Random(given.seed))
        for role in "member", "lead", "helpdesk", "manager", "admin":
            walk.as_role(role, is_spoiling=True)
            print(f"As {role}: {len(walk.tried)} forms so far, {dict(walk.statuses)}", flush=True)
        # What was stored must not spoil the pages that show it.
        for role in "member", "lead", "auditor", "admin":
            walk.as_role(role, is_spoiling=False)
    return walk.finds > 0


if __name__ == "__main__":
    sys.exit(main())
