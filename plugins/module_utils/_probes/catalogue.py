"""Declares the probes. Each field of `Answers` becomes one entry of `OBSERVATION_KINDS` in `_observer.py`."""

# ruff: noqa: RUF009
from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, fields
from typing import Any, Callable, get_args, get_type_hints

from .._bmc import probe
from .._bmc.model import BmcResult
from .._boot import server
from .._boot.model import BootTrace
from .._boot.tracing import trace_machines
from .._http import trust
from .._http.client import HttpClient
from .._json import get_json_keys
from . import disk, download, health, kubernetes, neighbours, ntp, ovn, payload, ping, registry, tls, vrrp

_MAX_CONCURRENCY = 64


@dataclass
class ProbeSettings:
    """Settings shared by all probes of one module call."""

    timeout: float = 3
    # Additional CA certificates in PEM, and credentials by name.
    trust_bundle: str = ""
    credentials: dict[str, str] = field(default_factory=dict, repr=False)


ProbeFunction = Callable[[list[Any], ProbeSettings], list[Any]]


@dataclass(frozen=True)
class ProbeDefinition:
    # The key in the stored Answers and in `errors`. `field_name` is the attribute of Answers.
    name: str
    field_name: str
    question_type: type
    run: ProbeFunction
    # If true, exception messages are omitted because they could contain credentials.
    uses_credentials: bool


def _map_concurrently(run_probe: Callable[[Any], Any], questions: list[Any]) -> list[Any]:
    with ThreadPoolExecutor(_MAX_CONCURRENCY) as pool:
        return list(pool.map(run_probe, questions))


def _register_batch_probe(run_probe: ProbeFunction, uses_credentials: bool = False) -> Any:
    """Declare a field of Answers whose `run_probe` takes all questions and the settings."""
    return field(default_factory=list, metadata={"run": run_probe, "uses_credentials": uses_credentials})


def _register_probe(run_probe: Callable[[Any, float], Any]) -> Any:
    """Declare a field of Answers whose `run_probe` takes one question and the timeout."""
    return _register_batch_probe(
        lambda questions, settings: _map_concurrently(lambda question: run_probe(question, settings.timeout), questions)
    )


def _wrap_with_http_client(run_probe: Callable[[Any, HttpClient], Any]) -> ProbeFunction:
    """Adapt `run_probe`, which takes one question and an HttpClient with the nodes' CAs and credentials."""

    def run_batch(questions: list[Any], settings: ProbeSettings) -> list[Any]:
        context = trust.create_verifying_context(trust.read_public_roots() + settings.trust_bundle)
        return _map_concurrently(
            lambda question: run_probe(question, HttpClient(context, settings.credentials, settings.timeout)), questions
        )

    return run_batch


def _list_objects(queries: list[kubernetes.ListQuery], settings: ProbeSettings) -> list[kubernetes.ObjectList]:
    return _map_concurrently(
        lambda query: kubernetes.list_objects(query, settings.credentials, settings.timeout), queries
    )


@dataclass
class Answers:
    """The results of all probes. Each result has a field `question`, whose type identifies the probe."""

    neighbours: list[neighbours.Neighbour] = _register_batch_probe(
        lambda questions, _: neighbours.probe_neighbours(questions)
    )
    paths: list[ping.PathMtu] = _register_probe(lambda question, _: ping.measure_path_mtu(question))
    times: list[ntp.NtpResult] = _register_probe(ntp.probe_ntp)
    registry_results: list[registry.RegistryResult] = _register_batch_probe(
        _wrap_with_http_client(registry.probe_registry), uses_credentials=True
    )
    downloads: list[download.DownloadResult] = _register_probe(download.fetch_ignition)
    disks: list[disk.DiskLatency] = _register_probe(disk.measure_latency)
    advertisements: list[vrrp.VrrpResult] = _register_probe(vrrp.capture_advertisements)
    handshakes: list[tls.Handshake] = _register_batch_probe(
        lambda questions, settings: tls.perform_handshakes(questions, settings.timeout)
    )
    switches: list[ovn.LogicalSwitch] = _register_probe(ovn.read_switch)
    health_results: list[health.HealthResult] = _register_probe(health.probe_health)
    object_lists: list[kubernetes.ObjectList] = _register_batch_probe(_list_objects, uses_credentials=True)
    # A menu's URLs may contain credentials.
    boot_traces: list[BootTrace] = _register_batch_probe(
        lambda machines, settings: trace_machines(machines, settings.timeout), uses_credentials=True
    )
    served_files: list[server.ServedFiles] = _register_probe(server.locate_served_files)
    bmcs: list[BmcResult] = _register_batch_probe(
        lambda questions, settings: probe.probe_bmcs(questions, settings.credentials, settings.timeout),
        uses_credentials=True,
    )
    releases: list[payload.Release] = _register_batch_probe(
        _wrap_with_http_client(payload.read_release), uses_credentials=True
    )
    presences: list[payload.PresenceResult] = _register_batch_probe(
        _wrap_with_http_client(payload.probe_image_presence), uses_credentials=True
    )

    JSON_KEYS = {
        "registry_results": "visits",
        "health_results": "knocks",
        "object_lists": "listings",
        "boot_traces": "walks",
    }


_ANSWER_TYPES = {name: get_args(hint)[0] for name, hint in get_type_hints(Answers).items()}
_JSON_KEYS = get_json_keys(Answers)
PROBES = {
    _JSON_KEYS[answer_field.name]: ProbeDefinition(
        _JSON_KEYS[answer_field.name],
        answer_field.name,
        get_type_hints(_ANSWER_TYPES[answer_field.name])["question"],
        **answer_field.metadata,
    )
    for answer_field in fields(Answers)
}
