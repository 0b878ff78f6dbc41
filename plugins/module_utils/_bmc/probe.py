"""Probes all BMCs concurrently, and the hosts of one BMC sequentially. A failed account is not retried."""

from __future__ import annotations

import base64
import re
import ssl
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from .._http import trust
from .._http.client import HTTP, HttpRoute, RequestError, RequestFailure
from .._install.files import get_nested, get_nested_list
from . import inventory, ipmi
from .model import (
    ACCEPTED,
    FORBIDDEN,
    LICENCE_REQUIRED,
    NOT_REPEATED,
    PASSWORD_CHANGE_REQUIRED,
    REFUSED,
    BmcRequest,
    BmcResult,
)
from .redfish import ROOT, RedfishClient, Resource

_MAX_CONCURRENCY = 128
_MAX_LISTED_SYSTEMS = 8
TlsContexts = Mapping["str | None", ssl.SSLContext]


def probe_bmcs(questions: list[BmcRequest], credentials: Mapping[str, str], timeout: float) -> list[BmcResult]:
    """Probe the BMCs in `questions`. `credentials` maps each `BmcRequest.key` to the base64 of user:password."""
    questions_by_server: dict[tuple[str, int], list[BmcRequest]] = {}
    for question in questions:
        questions_by_server.setdefault((question.server.addresses[0], question.server.port), []).append(question)
    contexts = {
        pem: trust.create_unverified_context()
        if pem is None
        else trust.create_verifying_context(trust.read_public_roots() + pem)
        for pem in {question.authorities for question in questions if not question.is_ipmi}
    }
    with ThreadPoolExecutor(_MAX_CONCURRENCY) as pool:
        groups = pool.map(
            lambda server_questions: _probe_sequentially(server_questions, credentials, contexts, timeout),
            questions_by_server.values(),
        )
        return [result for group in groups for result in group]


def _probe_sequentially(
    questions: list[BmcRequest], credentials: Mapping[str, str], contexts: TlsContexts, timeout: float
) -> list[BmcResult]:
    results: list[BmcResult] = []
    failed_users: set[bytes] = set()
    for question in questions:
        failed_result = next(
            (previous for previous in results if previous.failure and not previous.failure.certificate), None
        )
        if failed_result:
            results.append(replace(BmcResult(question), reached=failed_result.reached, failure=failed_result.failure))
            continue
        result = BmcResult(question)
        user_password = base64.b64decode(credentials.get(question.key, ""))
        user = user_password.partition(b":")[0]
        if user_password and user in failed_users:
            result.login = NOT_REPEATED
            user_password = b""
        try:
            if question.is_ipmi:
                ipmi.probe_ipmi(result, user_password, timeout)
            else:
                _probe_redfish(
                    result,
                    RedfishClient(HttpRoute(question.server), contexts[question.authorities], timeout),
                    user_password,
                )
        except RequestError as error:
            result.failure = error.failure
        if result.is_login_sent and result.login != ACCEPTED:
            failed_users.add(user)
        results.append(result)
    return results


def _probe_redfish(result: BmcResult, client: RedfishClient, user_password: bytes) -> None:
    root = client.get(f"{ROOT}/")
    if client.failure:
        raise RequestError(client.failure)
    # The specification makes the service root public, but some BMCs require credentials for it.
    result.reached = root.status == 401 or any(get_nested(root.body, key) for key in ("Systems", "RedfishVersion"))
    if not result.reached:
        detail = "the response is not valid Redfish" if root.status == 200 else str(root.status)
        raise RequestError(RequestFailure(HTTP, result.question.server, detail))
    if user_password:
        client.credentials = user_password
        result.is_login_sent = True
        _find_system(result, client, str(get_nested(root.body, "Systems", "@odata.id") or f"{ROOT}/Systems"))
        result.failure = client.failure


def _find_system(result: BmcResult, client: RedfishClient, collection: str) -> None:
    systems = client.get(collection)
    result.detail = "" if systems.body else _describe_error(systems)
    if systems.status in (401, 403):
        result.login = REFUSED if systems.status == 401 else FORBIDDEN
    if not systems.body:
        return
    result.login = ACCEPTED
    paths = [
        client.get_safe_text(member, "@odata.id").rstrip("/") for member in get_nested_list(systems.body, "Members")
    ]
    path = result.question.path.rstrip("/")
    path = paths[0] if path in ("", ROOT) and len(paths) == 1 else path
    system = client.get(path) if path not in ("", ROOT) else Resource(404, path)
    if _is_system(system, paths):
        result.system = inventory.read_system(client, system)
    elif system.status and path not in paths and isinstance(get_nested(systems.body, "Members"), list):
        result.systems = paths[:_MAX_LISTED_SYSTEMS]
    else:
        result.detail = _describe_error(system)
        if system.status in (401, 403):
            result.login = FORBIDDEN


def _describe_error(resource: Resource) -> str:
    causes = {"(?i)licen[sc]e": LICENCE_REQUIRED, "PasswordChangeRequired": PASSWORD_CHANGE_REQUIRED}
    matching_causes = (cause for pattern, cause in causes.items() if re.search(pattern, resource.message))
    return next(matching_causes, f"HTTP {resource.status}")


def _is_system(resource: Resource, paths: list[str]) -> bool:
    is_typed = str(get_nested(resource.body, "@odata.type")).endswith(".ComputerSystem")
    return bool(resource.body) and (is_typed or resource.path.rstrip("/") in paths)
