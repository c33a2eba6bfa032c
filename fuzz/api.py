#!/usr/bin/env python3
"""Drives a demo's API from its OpenAPI document with schemathesis, which must be on the PATH.

It fails on a 5xx, and on a status, content type or body that the document does not describe.
Install schemathesis==4.1.4, because 4.32 crashes on a schema that lists several types.
"""

import argparse
import json
import subprocess
import sys
from datetime import datetime, timedelta, timezone
from typing import Any

import demo

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_schema_conformance"
)
LEFT_OUT = [
    # These make the portal connect to the address that they are given.
    "PUT /api/v1/sign-on/provider", "PUT /api/v1/directory", "POST /api/v1/webhooks",
    "PUT /api/v1/doi-service",
    # Two would lock the run out, and the last never ends.
    "PATCH /api/v1/sign-on", "DELETE /api/v1/tokens/{id}", "GET /api/v1/events",
]
NAMES = {
    "cluster": "demo", "project": "climate", "account": "climate", "to_project": "climate",
    "partition": "standard", "category": "research", "qos": "normal", "timezone": "UTC",
}
PATH_NAMES = {"clusters": "demo", "projects": "climate", "categories": "startup"}
NUMBERS = [1, 2, 3, 10, 60, 0, -1, 2**31 - 1, 2**32 - 1, 2**53, 2**63 - 1, -2**63]
FAR_DAYS = ["0000-01-01", "1970-01-01", "2199-12-31", "9999-12-31"]


def likely_values(name: str, schema: dict[str, Any], user: str) -> list[Any]:
    """The first is one that the demo takes. Random values alone would seldom get past a 404."""
    kinds, form = schema.get("type", ""), schema.get("format")
    ahead = 40 if name.endswith(("ends_at", "until", "to", "deadline")) else 10
    days = [str(datetime.now(timezone.utc).date() + timedelta(it)) for it in (ahead, -ahead)]
    if "integer" in kinds:
        return [it for it in NUMBERS if schema.get("minimum", it) <= it]
    if "string" not in kinds or "enum" in schema:
        return []
    if form in ("date", "date-time"):
        return [it + ("T00:00:00Z" if form == "date-time" else "") for it in days + FAR_DAYS]
    return [(NAMES | {"user": user}).get(name, "text")]


def hinted(name: str, schema: Any, user: str) -> Any:
    """Allows the same values as before, but for tuples."""
    if isinstance(schema, list):
        return [hinted(name, it, user) for it in schema]
    if not isinstance(schema, dict):
        return schema
    if "prefixItems" in schema:
        # schemathesis 4 rewrites a tuple in a reply into a form that it then refuses.
        return {"type": "array", "items": {"anyOf": schema["prefixItems"]}}
    if values := likely_values(name, schema, user):
        usual = [{"const": values[0]}, {"enum": values[:3]}, {"enum": values}]
        return {"anyOf": usual + [schema], "examples": values[:1]}
    named = {key: hinted(key, it, user) for key, it in schema.get("properties", {}).items()}
    rest = {key: hinted(name, schema[key], user) for key in ("items", "anyOf") if key in schema}
    return schema | rest | ({"properties": named} if named else {})


def prepared(document: dict[str, Any], user: str) -> dict[str, Any]:
    schemas = document["components"]["schemas"]
    schemas |= {name: hinted(name, schema, user) for name, schema in schemas.items()}
    for path, operations in document["paths"].items():
        for operation in operations.values():
            # Running as a random name would turn most requests into a 403 or a 404.
            operation["parameters"] = [it for it in operation["parameters"] if "name" in it]
            for parameter in operation["parameters"]:
                parameter["schema"] = hinted(parameter["name"], parameter["schema"], user)
                if parameter["in"] == "path" and parameter["name"] == "name":
                    known = PATH_NAMES.get(path.split("/")[3], user)
                    parameter["schema"] = {
                        "anyOf": [{"const": known}, {"type": "string"}], "examples": [known],
                    }
    return document


def main() -> int:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("purser", help="the binary; a debug build also finds overflows")
    arguments.add_argument("--roles", nargs="+", default=["member", "lead", "scheduler", "admin"])
    arguments.add_argument("--examples", default="25", help="random requests to each route")
    arguments.add_argument("--seed", default="1")
    given, for_schemathesis = arguments.parse_known_args()
    failed = False
    with demo.running(given.purser) as portal:
        document = json.loads(portal.send("GET", "/api/v1/openapi.json", {}).text)
        file = portal.folder / "openapi.json"
        file.write_text(json.dumps(prepared(document, portal.people["outsider"]["user"])))
        for role in given.roles:
            print(f"As {role}", flush=True)
            command = [
                "schemathesis", "run", str(file), f"--url=http://{portal.address}",
                f"--header=Authorization: {portal.bearer(role)['Authorization']}",
                f"--checks={CHECKS}", f"--max-examples={given.examples}", f"--seed={given.seed}",
                "--phases=fuzzing", "--continue-on-failure", "--no-shrink", "--max-redirects=0",
                "--warnings=off", "--suppress-health-check=all",
                "--generation-with-security-parameters=false",
                *(f"--exclude-name={it}" for it in LEFT_OUT), *for_schemathesis,
            ]
            failed |= subprocess.run(command, cwd=portal.folder).returncode != 0
    return failed


if __name__ == "__main__":
    sys.exit(main())
