"""Encodes and decodes DNS messages on the controller, so that the querying host needs no DNS library."""

from __future__ import annotations

import json
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._addresses import (
    get_reverse_name,
    normalize_address,
    normalize_name,
    normalize_resolver,
    remove_duplicates,
)
from ..module_utils._json import from_json, to_json
from ..module_utils._observer import HOST_RESOLVERS, ObservationRequest, ObservationResponse
from ..module_utils._probes.catalogue import ProbeSettings
from ..plugin_utils._ansible.forked import OBSERVE_MODULE
from ..plugin_utils._errors import InputError
from ..plugin_utils._evidence.model import DnsAnswer, DnsQuestion
from ..plugin_utils._observe.dns_codec import MAX_QUESTIONS, DnsCodec
from ..plugin_utils._plan.variables import parse_values

ARGUMENTS = {
    "names": {"type": "list", "elements": "str", "required": True},
    "types": {"type": "list", "elements": "str", "default": ["A", "AAAA"]},
    "resolvers": {"type": "list", "elements": "str", "default": []},
    "search": {"type": "list", "elements": "str", "default": []},
    "ndots": {"type": "int", "default": 1},
    "tcp": {"type": "bool", "default": False},
    "timeout": {"type": "float", "default": 3},
}


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        _, options = self.validate_argument_spec(argument_spec=ARGUMENTS)
        questions_by_lookup = {
            (name, record_type): [
                DnsQuestion(candidate, record_type, options["tcp"]) for candidate in _list_search_names(name, options)
            ]
            for name in options["names"]
            for record_type in (
                ["PTR"] if normalize_address(name) else [record_type.upper() for record_type in options["types"]]
            )
        }
        try:
            resolvers = parse_values("resolvers", options["resolvers"], normalize_resolver, "an IP address") or [
                HOST_RESOLVERS
            ]
            questions = remove_duplicates(
                question for candidates in questions_by_lookup.values() for question in candidates
            )
            codec = DnsCodec()
            if len(questions) > MAX_QUESTIONS:
                raise InputError(f"One task can send at most {MAX_QUESTIONS} DNS queries.")
            request = ObservationRequest(
                ProbeSettings(options["timeout"]),
                dns=[codec.encode(resolver, question) for resolver in resolvers for question in questions],
            )
        except InputError as error:
            return {"failed": True, "msg": str(error)}
        result: dict[str, Any] = self._execute_module(
            OBSERVE_MODULE, {"request": json.dumps(to_json(request))}, task_vars=task_vars
        )
        if "response" not in result:
            return result
        response = from_json(ObservationResponse, json.loads(result.pop("response")))
        result.pop("invocation", None)
        if response.errors:
            return {"failed": True, "msg": response.errors["dns"]}
        answers = {(answer.resolver, answer.question): answer for answer in map(codec.decode, response.dns)}
        result["answers"] = [
            _build_lookup_result(name, [answers[resolver, question] for question in candidates])
            for resolver in remove_duplicates(resolver for resolver, _ in answers)
            for (name, _), candidates in questions_by_lookup.items()
        ]
        return result


def _list_search_names(name: str, options: dict[str, Any]) -> list[str]:
    """Return the names to query for `name`, in the order of a resolver's search list."""
    address = normalize_address(name)
    if address or name.endswith("."):
        return [get_reverse_name(address) if address else normalize_name(name)]
    searched = [f"{normalize_name(name)}.{normalize_name(domain)}" for domain in options["search"]]
    return (
        [normalize_name(name), *searched] if name.count(".") >= options["ndots"] else [*searched, normalize_name(name)]
    )


def _build_lookup_result(name: str, candidates: list[DnsAnswer]) -> dict[str, Any]:
    """Report the first of `candidates` that has records, else the first that is not NXDOMAIN, else the last."""
    with_records = [answer for answer in candidates if answer.values]
    without_nxdomain = [answer for answer in candidates if answer.status != "NXDOMAIN"]
    answer = [*with_records, *without_nxdomain, candidates[-1]][0]
    return {
        "name": name,
        "asked": answer.question.name,
        "type": answer.question.type,
        "resolver": answer.resolver,
        "status": answer.status,
        "records": answer.values,
        "cnames": answer.cnames,
        "ttl": answer.ttl,
        "authoritative": answer.authoritative,
    }
