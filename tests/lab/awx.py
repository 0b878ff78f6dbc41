"""A mock of the AWX API that stores objects and returns them. Usage: awx.py STORE.json"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

STORE = Path(sys.argv[1])
OBJECTS = []


def create_object(kind, fields):
    url = f"/api/v2/{kind}/{len(OBJECTS)}/"
    generated_fields = {
        "id": len(OBJECTS),
        "kind": kind,
        "type": kind[:-1],
        "url": url,
        "summary_fields": {},
        "scm_revision": "",
        "related": {"survey_spec": f"{url}survey_spec/"},
    }
    OBJECTS.append(fields | generated_fields)
    return OBJECTS[-1]


def build_page(results):
    return {"count": len(results), "next": None, "results": results}


def matches_query(resource, query):
    return all(str(resource.get(key)) == value for key, value in query.items())


def handle_request(method, path, params):
    """Return the status and body for the `path` /api/v2/KIND[/ID[/RELATION]]. `params` is the body or the query."""
    kind, object_id, relation = [*path.strip("/").split("/")[2:], "", ""][:3]
    if not object_id and method == "POST":
        return 201, create_object(kind, params)
    if not object_id:
        candidates = [resource for resource in OBJECTS if resource["kind"] == kind.removeprefix("unified_")]
        return 200, build_page([resource for resource in candidates if matches_query(resource, params)])
    resource = OBJECTS[int(object_id)]
    if not relation:
        resource.update(params)
        return 200, resource
    if relation == "survey_spec":
        resource[relation] = params or resource.get(relation, {})
        return 200, resource[relation]
    if relation == "create_approval_template":
        approval = create_object("workflow_approval_templates", params)
        resource["unified_job_template"] = approval["id"]
        resource["related"]["unified_job_template"] = approval["url"]
        return 201, approval
    if method == "POST":
        resource.setdefault(relation, []).append(params["id"])
        return 204, None
    return 200, build_page([OBJECTS[related_id] for related_id in resource.get(relation, [])])


class AwxHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        params = json.loads(body) if body else dict(parse_qsl(url.query))
        status, content = handle_request(self.command, url.path, params)
        STORE.write_text(json.dumps(OBJECTS))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode() if content is not None else b"")

    do_POST = do_PATCH = do_GET


# The placeholder takes ID 0, which AWX never assigns.
create_object("placeholders", {"name": ""})
create_object("organizations", {"name": "Default"})
create_object("inventories", {"name": "lab"})
create_object("credentials", {"name": "ssh"})
HTTPServer(("127.0.0.1", 8013), AwxHandler).serve_forever()
