#!/usr/bin/env python3
"""Delivers damaged mails to a demo's help desk, and fails on a 5xx. Finds are saved in files."""

import argparse
import json
import random
import sys
from collections import Counter
from email.message import EmailMessage
from pathlib import Path

import demo

TEXTS = [
    "It works.\n\nOn Mon, 7 Jan 2030, Desk <a@example.org> wrote:\n> Try it\n\n-- \nZoë",
    "See below\n---- Forwarded message ----\nFrom: Ben <ben@example.org>\nSubject: Größe\n\nKilled",
    "Danke\n________________________________\nVon: Desk\nGesendet: Montag\n\nsbatch: error",
]
PIECES = [
    b"\0", b"\n", b"\n\n", b"\r", b"\xff", "İ".encode(), "😀".encode(), b"=00", b"&#0;", b"&#xD800;",
    b"=?utf-8?q?=00?=", b"=?utf-16?b?AAAA?=", b"<", b">", b'"', b"@", b"--", b":", b"x" * 3000,
    b"<blockquote type=\"cite", b"\nAuto-Submitted: auto-replied", b"; name*=utf-8''%00",
]


def samples(sender: str) -> list[bytes]:
    mails: list[EmailMessage] = []
    for number, text in enumerate(TEXTS * 3):
        mail = EmailMessage()
        mail["From"] = f"Zoë <{sender}>"
        mail["To"], mail["Cc"] = "help+1.abcdef@example.org", "cho@example.org"
        mail["Subject"] = ["Re: [#1] Größe", "Fwd: job 7001"][number % 2]
        mail["References"] = "<a@example.org> <b@example.org>"
        charset = ["utf-8", "latin-1", "utf-16"][number // 3]
        mail.set_content(text, charset=charset, cte="base64" if number > 5 else "8bit")
        if number % 2:
            html = f'<div>{text}</div><div class="gmail_quote">Old</div>'
            mail.add_alternative(html, subtype="html", cte="8bit")
        if number % 4 == 1:
            mail.add_attachment(mails[0])
            mail.add_attachment(b"\0\1", "application", "octet-stream", filename="../é.log")
        for index, part in enumerate(mail.walk()):
            if part.get_content_maintype() == "multipart":
                part.set_boundary(f"part{index}")
        mails.append(mail)
    return [bytes(it) for it in mails]


def damaged(mails: list[bytes], chance: random.Random) -> bytes:
    mail = bytearray(chance.choice(mails))
    for _ in range(chance.randint(1, 5)):
        at, line = chance.randrange(len(mail)), chance.choice(chance.choice(mails).splitlines(True))
        piece = chance.choice([chance.choice(PIECES), chance.choice(PIECES), line, b" "])
        mail[at:at + chance.choice([0, 0, 1, 30])] = piece
    return bytes(mail)


def main() -> int:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("purser", help="the binary; a debug build also finds overflows")
    arguments.add_argument("--mails", type=int, default=3000)
    arguments.add_argument("--seed", type=int, default=1)
    given = arguments.parse_args()
    chance = random.Random(given.seed)
    outcomes: Counter[str] = Counter()
    with demo.running(given.purser) as portal:
        desk, mails = portal.bearer("helpdesk"), samples("SENDER")
        own = portal.send("GET", f"/api/v1/users/{portal.people['helpdesk']['user']}", desk)
        consultant = json.loads(own.text)["email"]
        for number in range(given.mails):
            # Only a consultant's forwards are unwrapped.
            sender = chance.choice([consultant, f"guest{number}@example.org"])
            mail = damaged(mails, chance).replace(b"SENDER", sender.encode())
            reply = portal.send("POST", "/api/v1/desk/mail", desk, mail)
            answer = json.loads(reply.text)
            outcomes[f"{reply.status} {answer.get('outcome') or answer['detail'][:40]}"] += 1
            if reply.status >= 500:
                Path(f"find-{number}.eml").write_bytes(mail)
    print(dict(outcomes))
    return any(it.startswith("5") for it in outcomes)


if __name__ == "__main__":
    sys.exit(main())
