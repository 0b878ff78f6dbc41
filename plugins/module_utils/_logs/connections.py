"""Parses the connection errors of Go, curl, ssh and Python into a target and a failure type."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from .._addresses import normalize_address
from .._redaction import URL_CREDENTIALS_PATTERN
from .model import FailedConnection

PROXY = "proxy"
# In the order of connection setup: a failure at one stage implies that the earlier stages succeeded.
FAILURES_BY_STAGE = [
    {"unreachable": ["network is unreachable"]},
    {
        "resolver_silent": [],
        "servfail": ["server misbehaving"],
        "no_such_host": [
            "no such host", "could not resolve host", "name or service not known", "could not resolve hostname",
            "temporary failure in name resolution", "no address associated with hostname", "nxdomain",
        ],
    },
    {
        "no_route": ["no route to host", "host is unreachable", "host is down"],
        "refused": ["connection refused", "was refused", "actively refused", "couldn't connect to server"],
        "timeout": [
            "i/o timeout", "connection timed", "operation timed out", "context deadline exceeded",
            "request canceled while waiting for connection", "timeout awaiting response headers",
            "did not properly respond",
        ],
    },
    {
        "eof": ["eof", "connection reset by peer", "broken pipe", "forcibly closed"],
        "stalled": ["tls handshake timeout"],
        "not_tls": ["server gave http response", "does not look like a tls handshake", "wrong version number"],
        "tls_alert": ["remote error: tls"],
    },
    {
        "unknown_authority": [
            "signed by unknown authority", "certificate is not trusted", "certificate verify failed",
            "ssl certificate problem", "verification error",
        ],
        "out_of_date": ["certificate has expired"],
        "expired": [],
        "not_yet_valid": [],
        "wrong_name": ["certificate is valid for", "cannot validate certificate for", "not valid for any names"],
        "no_san": ["relies on legacy common name"],
    },
    {
        "proxy_login": ["proxy authentication required", "authenticationrequired"],
        "proxy_refusal": ["forbidden", "service unavailable", "bad gateway", "gateway timeout", "urlblocked"],
    },
]  # fmt: skip
STAGE_BY_FAILURE = {failure: stage for stage, failures in enumerate(FAILURES_BY_STAGE) for failure in failures}
FAILURE_BY_PHRASE = {
    phrase: failure for failures in FAILURES_BY_STAGE for failure, phrases in failures.items() for phrase in phrases
}
# These also occur in other messages, so they count only directly after a target.
_AMBIGUOUS_PHRASES = ("eof", "context deadline exceeded", *FAILURES_BY_STAGE[-1]["proxy_refusal"])
_CONTEXT_LENGTH = 400

_HOST = r"\[[0-9a-f:.]{2,45}(?:%\w+)?\]|[\w<][\w.<>*-]{0,252}"
_URL = re.compile(
    rf"\b(https?|docker)://(?:{URL_CREDENTIALS_PATTERN})?({_HOST})(?::(\d{{1,5}}))?(/[^\s\"'?\\]*)?(?:\?[^\s\"]*)?"
)
_SOCKET = re.compile(rf"(?:tcp|udp)[46]?:? (?:\S{{1,60}}->)?({_HOST}):(\d{{1,5}})\b")
_LOOKUP = re.compile(rf"(?:lookup|can't find) ({_HOST})(?: on (\S+?)(?::53)?)?: ")
_HOST_AND_PORT = re.compile(
    rf"(?:connect(?:ion)? to (?:the server |host )?|host=')({_HOST})(?::| port |', port=)(\d{{1,5}})\b"
)
_TRAILING_HOST = re.compile(rf":? '?({_HOST})")
_SEPARATOR = re.compile(r"""[\\"':\s]*(?:(?:read|write|unexpected|net/http)[: ]+)?""")
# Text before the first of these tokens, or of the failure phrases, is ignored.
START_TOKENS = (
    "http://",
    "https://",
    "docker://",
    "proxyconnect",
    "tcp",
    "udp",
    "lookup ",
    "can't find ",
    "connect",
    "host='",
)
# Captures every part that can differ between two errors of the same shape.
ENDPOINT_PATTERN = re.compile(rb"(?://|p |up |to |on |er |st |t:? |rt |t=')(?:\S{1,60}->)?([\[\w.-]*[\d.][\]\w.:-]*)")


def parse_failed_connections(line: str, phrases: Iterable[str]) -> Iterator[tuple[int, FailedConnection]]:
    """Yield the column and details of each failure in the lower-case `line`. Only `phrases` are searched for."""
    occurrences = sorted((column, phrase) for phrase in phrases for column in _iter_phrase_columns(line, phrase))
    previous_end = 0
    for column, phrase in occurrences:
        if column < previous_end:
            continue
        end = column + len(phrase)
        before = line[max(previous_end, column - _CONTEXT_LENGTH) : column]
        if connection := _parse_connection(phrase, before, line[end : end + _CONTEXT_LENGTH]):
            yield column, connection
            previous_end = end


def _iter_phrase_columns(line: str, phrase: str) -> Iterator[int]:
    column = line.find(phrase)
    while column >= 0:
        if not line[column - 1 : column].isalpha():
            yield column
        column = line.find(phrase, column + len(phrase))


def _find_last_match(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    matches = list(pattern.finditer(text))
    return matches[-1] if matches else None


def _parse_connection(phrase: str, before: str, after: str) -> FailedConnection | None:
    failure = FAILURE_BY_PHRASE[phrase]
    if failure == "out_of_date":
        failure = _classify_validity_error(after)
    url = _find_last_match(_URL, before)
    lookup = _find_last_match(_LOOKUP, before)
    socket = _find_last_match(_SOCKET, before) or _find_last_match(_HOST_AND_PORT, before)
    target_end = max((match.end() for match in (url, lookup, socket) if match), default=0)
    if phrase in _AMBIGUOUS_PHRASES and not (target_end and _SEPARATOR.fullmatch(before, target_end)):
        return None
    scheme = host = port = path = address = resolver = ""
    if "proxyconnect" in before:
        scheme = PROXY
    elif url:
        scheme, host, port, path = url.groups(default="")
        port = port or {"https": "443", "http": "80"}.get(scheme, "")
    if lookup:
        resolver = lookup[2] or ""
        if STAGE_BY_FAILURE[failure] > STAGE_BY_FAILURE["servfail"]:
            failure = "resolver_silent"  # The connection that failed was the one to the resolver.
        if lookup[1].rstrip(".") != host and scheme != PROXY:
            scheme = port = path = ""
        host = lookup[1]
    elif socket:
        address, port = socket.group(1, 2)
        host = host or address
    elif phrase.startswith("could not resolve") and (trailing_host := _TRAILING_HOST.match(after)):
        host = trailing_host[1]
    # Only certificate errors count without a host, except the "verification error" that Go appends to another one.
    if not host and (STAGE_BY_FAILURE[failure] != STAGE_BY_FAILURE["expired"] or phrase == "verification error"):
        return None
    path_prefix = "/".join(path.split("/")[:3])[:80]
    if path.rstrip("):,.").endswith(".ign"):
        path_prefix += "/.ign"
    return FailedConnection(
        failure=failure,
        scheme=scheme,
        host=normalize_address(host) or host.rstrip("."),
        address=normalize_address(address) or "",
        port=int(port or 0),
        path=path_prefix,
        resolver=normalize_address(resolver) or "",
    )


def _classify_validity_error(text_after_phrase: str) -> str:
    if comparison := re.match(r"[^:]*: current time \S+ is (before|after)", text_after_phrase):
        return "not_yet_valid" if comparison[1] == "before" else "expired"
    return "out_of_date" if text_after_phrase.startswith(" or is not yet") else "expired"
