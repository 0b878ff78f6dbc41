"""Reads tags, which are available only through vCenter's REST API."""

from __future__ import annotations

import base64
import json
from contextlib import closing, suppress
from functools import cache
from typing import Any
from urllib.parse import quote

from ..._evidence.vsphere import Entity
from ..._plan.vsphere import VcenterCredentials
from .session import VcenterTransport, describe_error, get_api_error_types

_BASE_PATH = "/rest/com/vmware/cis"
_LIST_TAGS_PATH = "/tagging/tag-association?~action=list-attached-tags-on-objects"


class _StatusError(ValueError):
    pass


def read_tags(transport: VcenterTransport, credentials: VcenterCredentials, entities: list[Entity]) -> str:
    """Set `tags` on `entities`. Return an error message, or an empty string on success."""
    basic_token = base64.b64encode(f"{credentials.user}:{credentials.password}".encode()).decode()
    headers = {"Authorization": f"Basic {basic_token}"}

    def call_api(method: str, path: str, body: Any = None) -> Any:
        with closing(transport.create_https_connection()) as connection:
            content = None if body is None else json.dumps(body)
            connection.request(method, _BASE_PATH + path, content, {"Content-Type": "application/json", **headers})
            response = connection.getresponse()
            if response.status != 200:
                raise _StatusError(f"HTTP {response.status}")
            return json.loads(response.read() or "{}").get("value")

    @cache
    def fetch_resource(kind: str, resource_id: str) -> Any:
        return call_api("GET", f"/tagging/{kind}/id:{quote(resource_id, safe=':')}")

    entity_by_id = {entity.id: entity for entity in entities}
    try:
        headers = {"vmware-api-session-id": str(call_api("POST", "/session"))}
        body = {"object_ids": [{"id": entity.id, "type": entity.kind} for entity in entities]}
        for association in call_api("POST", _LIST_TAGS_PATH, body) or []:
            for tag_id in association["tag_ids"] or []:
                tag = fetch_resource("tag", tag_id)
                category = str(fetch_resource("category", tag["category_id"])["name"])
                entity_by_id[association["object_id"]["id"]].tags.setdefault(category, []).append(str(tag["name"]))
    except get_api_error_types(AttributeError) as error:
        return str(error) if isinstance(error, _StatusError) else describe_error(error)
    finally:
        with suppress(*get_api_error_types(AttributeError)):
            if "Authorization" not in headers:  # The session was created.
                call_api("DELETE", "/session")
    return ""
