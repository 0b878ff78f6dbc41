"""Removes a retired cluster's sections."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._editing.workspace import Splice, UnsafeEditError, remove_paragraph
from ..._models.balancer import Proxy
from .layout import Layout
from .splices import remove_directive
from .syntax import Directive

_LOCAL_RESPONSE = re.compile(
    r"stats |redirect |monitor-uri |(http|tcp)-request (content )?(redirect|return|use-service|lua)"
)


def plan_removal_edits(layout: Layout) -> Iterator[Splice]:
    backend = layout.find_retired_pool()
    if backend is None:
        return
    for directive in (*_find_local_responses(layout, backend), *layout.find_directives(backend, "use_backend")):
        message = f"{backend.name} also serves something else; remove the cluster manually"
        raise UnsafeEditError(directive.location, message)
    frontends = [proxy for proxy in layout.proxies if proxy is not backend and backend in layout.list_backends(proxy)]
    for frontend in frontends:
        if _is_dedicated_frontend(layout, frontend, backend):
            yield _remove_section(layout, frontend)
        else:
            yield from _remove_rules(layout, frontend, backend)
    yield _remove_section(layout, backend)


def _is_dedicated_frontend(layout: Layout, frontend: Proxy, backend: Proxy) -> bool:
    if frontend.servers or frontend.uncertainties or _find_local_responses(layout, frontend):
        return False
    return all(proxy is backend or proxy is frontend for proxy in layout.list_backends(frontend))


def _find_local_responses(layout: Layout, proxy: Proxy) -> list[Directive]:
    """Return the directives of `proxy` with which HAProxy itself responds, possibly for other services."""
    directives = layout.get_section(proxy).directives
    return [directive for directive in directives if _LOCAL_RESPONSE.match(" ".join(directive.words))]


def _remove_section(layout: Layout, proxy: Proxy) -> Splice:
    section = layout.get_section(proxy)
    header = section.header
    last_directive = next(
        (directive for directive in reversed(section.directives) if directive.source is header.source), header
    )
    return remove_paragraph(header.source, header.tokens[0].start, last_directive.tokens[-1].end)


def _remove_rules(layout: Layout, frontend: Proxy, backend: Proxy) -> Iterator[Splice]:
    """Remove the rules of `frontend` that select `backend`, and the ACLs that only they use."""
    rules = layout.find_directives(frontend, "use_backend", backend.name)
    rules += layout.find_directives(frontend, "default_backend", backend.name)
    directives = layout.get_section(frontend).directives
    remaining_directives = [
        directive for directive in directives if directive not in rules and directive.words[0] != "acl"
    ]
    unused_names = _collect_words(rules) - _collect_words(remaining_directives)
    acls = [acl for acl in layout.find_directives(frontend, "acl") if unused_names.intersection(acl.words[1:2])]
    yield from map(remove_directive, (*rules, *acls))


def _collect_words(directives: list[Directive]) -> set[str]:
    return {word.lstrip("!") for directive in directives for word in directive.words}
