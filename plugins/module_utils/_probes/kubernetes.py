"""Lists Kubernetes objects with a kubeconfig's credentials, and returns only the requested fields."""

from __future__ import annotations

import json
import os
import ssl
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from .._http import trust
from .._http.client import HttpClient, RequestError
from .._install.files import get_nested, get_nested_list
from .._redaction import redact_secrets
from .health import HealthRequest

# Keys of the credentials: a client certificate and its key in PEM, or a bearer token.
CERTIFICATE = "kubeconfig certificate"
TOKEN = "kubeconfig token"
_MAX_BYTES = 64 << 20
_PAGE_SIZE = 250
_MAX_PAGES = 100
_MAX_MESSAGE_LENGTH = 1000


@dataclass
class ListQuery:
    """`request.path` is the API path of a collection."""

    request: HealthRequest
    # Dotted paths, such as "metadata.name".
    fields: list[str]

    JSON_KEYS = {"request": "door"}


@dataclass
class ObjectList:
    question: ListQuery
    status: int = 0
    # Why there is no status.
    problem: str = ""
    # The requested fields of each object, by dotted path.
    items: list[dict[str, Any]] = field(default_factory=list)


def list_objects(query: ListQuery, credentials: dict[str, str], timeout: float) -> ObjectList:
    result = ObjectList(query)
    request = query.request
    continue_token = ""
    headers = {"Accept": "application/json"}
    if TOKEN in credentials:
        headers["Authorization"] = f"Bearer {credentials[TOKEN]}"
    try:
        context = _create_tls_context(request.authorities, credentials.get(CERTIFICATE, ""))
    except OSError:
        return ObjectList(query, problem="the kubeconfig's client certificate and key cannot be loaded")
    for _ in range(_MAX_PAGES):
        separator = "&" if "?" in request.path else "?"
        path = f"{request.path}{separator}limit={_PAGE_SIZE}&continue={quote(continue_token, safe='')}"
        try:
            response = HttpClient(context, {}, timeout).get(request.route, path, headers, _MAX_BYTES)
            body = json.loads(response.body) if response.status == 200 else {}
        except RequestError as error:
            return ObjectList(query, problem=error.failure.detail)
        except (ValueError, RecursionError):
            return ObjectList(query, problem="the response is not valid JSON")
        result.status = response.status
        result.items += [
            {name: _extract_field(item, name) for name in query.fields} for item in get_nested_list(body, "items")
        ]
        continue_token = str(get_nested(body, "metadata", "continue") or "")
        if not continue_token:
            return result
    return ObjectList(query, problem=f"more than {_PAGE_SIZE * _MAX_PAGES} objects")


def _create_tls_context(authorities: list[str], certificate: str) -> ssl.SSLContext:
    context = trust.create_verifying_context(trust.format_pem(authorities))
    if certificate:
        # ssl loads a key only from a file. A memfd keeps the key off the disk.
        with open(os.memfd_create("login"), "w", encoding="ascii", errors="replace") as file:
            file.write(certificate)
            file.flush()
            context.load_cert_chain(f"/proc/self/fd/{file.fileno()}", password="")
    return context


def _extract_field(item: Any, name: str) -> Any:
    return _redact_messages(get_nested(item, *name.split(".")), name)


def _redact_messages(value: Any, key: str) -> Any:
    """Redact the message fields in `value`, because a controller's message may quote credentials."""
    if isinstance(value, dict):
        return {name: _redact_messages(member, name) for name, member in value.items()}
    if isinstance(value, list):
        return [_redact_messages(member, key) for member in value]
    return (
        redact_secrets(value)[:_MAX_MESSAGE_LENGTH]
        if isinstance(value, str) and key.lower().endswith("message")
        else value
    )
