import random
import socket
import struct
from dataclasses import replace

import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._rehearsal import packets
from ansible_collections.groundcrew.openshift.plugins.module_utils._rehearsal.model import (
    Failover,
    Hairpin,
    PathResult,
    RehearsalResult,
)
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.catalogue import (
    build_query_plan,
    evaluate_checks,
)

NODES = ["bootstrap", "master-0", "master-1", "master-2"]
PASSING = dict.fromkeys(("safe", "lb_path", "failover", "hairpin"), "pass")


@pytest.mark.parametrize(
    ("path_overrides", "result_overrides", "statuses"),
    [
        ({}, {}, {}),
        ({"reached": NODES[1:]}, {}, {"lb_path": "fail"}),
        ({"reached": NODES[1:]}, {"uncertainties": {"22623": "its probe verifies"}}, {"lb_path": "warn"}),
        ({"reached": NODES[1:]}, {"uncertainties": {"443": "another port's matter"}}, {"lb_path": "fail"}),
        ({"reached": []}, {"connected_ports": []}, {"lb_path": "warn"}),
        ({"foreign": True}, {"connected_ports": []}, {"lb_path": "fail"}),
        ({"wrong_port_targets": ["master-0:6443"]}, {}, {"lb_path": "fail"}),
        (
            {},
            {"address_owners": {"192.0.2.10": "a MAC"}, "simulated_nodes": NODES[1:]},
            {"safe": "fail", "lb_path": "skip"},
        ),
        ({}, {"failover": Failover("master-0", 32, False, ["/readyz"])}, {"failover": "fail"}),
        ({}, {"failover": Failover("master-0", 32, False, [])}, {"failover": "warn"}),
        ({}, {"failover": None, "hairpin": None}, {"failover": "skip", "hairpin": "skip"}),
        ({}, {"hairpin": Hairpin("master-1", False)}, {"hairpin": "fail"}),
        ({}, {"problem": "no TUN device"}, dict.fromkeys(PASSING, "skip")),
        ({}, {"denied": True}, dict.fromkeys(PASSING, "skip")),
    ],
    ids=[
        "healthy",
        "node not reached",
        "not reached with uncertainty",
        "uncertainty on another port",
        "no connection at all",
        "foreign certificate",
        "wrong port",
        "address in use",
        "no failover",
        "no failover without health checks",
        "inconclusive",
        "no hairpin",
        "aborted",
        "permission denied",
    ],
)
def test_rehearsal_result_determines_statuses(fake_site, path_overrides, result_overrides, statuses):
    fake_site.areas = "rehearsal"
    fake_site.variables["rehearse"] = True
    site = fake_site.build_site()
    paths = [PathResult(frontend, NODES) for frontend in site.rehearsal.frontends]
    paths = [replace(path, **path_overrides) if path.frontend.port == 22623 else path for path in paths]
    test_results = {"failover": Failover("master-0", 3, True, ["/readyz"]), "hairpin": Hairpin("master-1", True)}
    site.rehearsal.location[0].rehearsal = replace(
        RehearsalResult(simulated_nodes=NODES, paths=paths, connected_ports=["a"], **test_results), **result_overrides
    )
    findings = sorted(evaluate_checks(site), key=lambda finding: finding.status != "pass")
    assert {finding.id.partition(".")[2]: finding.status for finding in findings} == PASSING | statuses


@pytest.mark.parametrize(
    "variables",
    [{}, {"phase": "bootstrap", "rehearse": True}, {"nodes": [], "rehearse": True}],
    ids=["not requested", "after the install started", "no node list"],
)
def test_no_rehearsal_script_is_built(fake_site, variables):
    fake_site.areas = "rehearsal,lb"
    fake_site.variables |= variables
    site = fake_site.build_site()
    assert site.rehearsal.build_script(build_query_plan(site, False).options) is None


def test_relayed_segment_has_valid_checksum_and_no_padding():
    rng = random.Random(7)
    for _ in range(300):
        segment = rng.randbytes(rng.randint(20, 90))
        addresses = rng.randbytes(8)
        header = struct.pack("!BxH5xBxx", 0x45, 20 + len(segment), socket.IPPROTO_TCP) + addresses
        relayed = packets.prepare_for_delivery(header + segment + bytes(rng.randint(0, 6)))[20:]
        assert relayed[:16] == segment[:16]
        assert relayed[18:] == segment[18:]
        checksum_input = (
            addresses + struct.pack("!HH", socket.IPPROTO_TCP, len(segment)) + relayed + bytes(len(relayed) % 2)
        )
        total = sum(word for (word,) in struct.iter_unpack("!H", checksum_input))
        while total >> 16:
            total = (total & 0xFFFF) + (total >> 16)
        assert total == 0xFFFF
