import json

import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._json import to_json
from ansible_collections.groundcrew.openshift.plugins.module_utils._models.dns import DnsServer, ServerView
from ansible_collections.groundcrew.openshift.plugins.module_utils._models.dns_access import find_blocking_acl
from ansible_collections.groundcrew.openshift.plugins.module_utils._system.daemon import DaemonStatus
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.catalogue import evaluate_checks
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._errors import InputError
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan.model import ON_PREMISES
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan.variables import Variables
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._workflows.observation import load_saved_site

from tests.unit.fake_site import CHECKOUT, STORED_RUNS
from tests.unit.offline_checks import apply_overrides, get_worst_statuses

STORED = CHECKOUT / "tests/unit/stored/evidence-1.json"
FIRST_RELEASE = [path for path in STORED_RUNS if path.with_suffix(".txt").exists()]
CORRECTED = {
    "openstack.services | pass | ocp": "openstack.services | fail | Cinder | "
    "identity, network, compute, image, object-store",
    "config.agent | pass | /srv/lab/install-config.yaml": "config.agent | fail | "
    "/srv/lab/agent-config.yaml:1 | no apiVersion",
}
INCOMPLETE_NUTANIX = [
    f"config.syntax | fail | install-config.yaml:1 | no platform.nutanix.{key}"
    for key in ("prismElements", "subnetUUIDs")
]


def contains_json(new, old):
    """Return whether `new` equals `old`, apart from keys that later releases have added."""
    if isinstance(old, dict):
        return all(key in new and contains_json(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(contains_json, new, old))
    return new == old


def test_schema_1_evidence_loads_without_loss_and_is_evaluated():
    site, run = load_saved_site(Variables({"evidence": str(STORED)}))
    assert contains_json(to_json(run), json.loads(STORED.read_text()))
    failed = dict.fromkeys(("lb.listener", "registry.tls", "vsphere.vms"), "fail")
    assert (
        get_worst_statuses(evaluate_checks(site)).items()
        >= {**failed, "dhcp.lease_time": "warn", "time.skew": "warn"}.items()
    )
    assert "error" not in get_worst_statuses(evaluate_checks(site)).values()


@pytest.mark.parametrize("path", FIRST_RELEASE, ids=lambda path: path.stem)
def test_evidence_of_first_release_gives_same_findings(path):
    site, run = load_saved_site(Variables({"evidence": str(path)}))
    assert contains_json(to_json(run), json.loads(path.read_text()))
    rows = [
        " | ".join((finding.id, finding.status, finding.subject, finding.observed)).replace("\n", " ").rstrip(" |")
        for finding in evaluate_checks(site)
    ]
    expected_rows = [CORRECTED.get(row, row) for row in path.with_suffix(".txt").read_text().splitlines()]
    assert rows == (INCOMPLETE_NUTANIX + expected_rows[1:] if path.stem == "nutanix" else expected_rows)


def test_stored_evidence_covers_every_platform():
    assert {json.loads(path.read_text())["plan"]["platform"] for path in FIRST_RELEASE} == set(ON_PREMISES)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"schema": 2}, "later release"),
        ({"plan": None}, "is incomplete"),
        ({"plan.nodes": "x"}, "is incomplete"),
        ({"hosts.helper": None}, "has no entry in hosts"),
    ],
    ids=["newer schema", "missing plan", "wrong type", "missing host"],
)
def test_invalid_evidence_raises_input_error(tmp_path, changes, message):
    (tmp_path / "evidence.json").write_text(json.dumps(apply_overrides(json.loads(STORED.read_text()), changes)))
    with pytest.raises(InputError, match=message):
        load_saved_site(Variables({"evidence": str(tmp_path)}))


def test_allow_query_of_older_evidence_blocks_unlisted_client():
    server = DnsServer(DaemonStatus("named"), allow_query=ServerView("/etc/named.conf:7", ["127.0.0.0/8", "192.0.2.2"]))
    assert (
        str(find_blocking_acl(server, "192.0.2.11", ["192.0.2.2"], "api.lab.example.test").location)
        == "/etc/named.conf:7"
    )
    assert find_blocking_acl(server, "192.0.2.2", ["192.0.2.2"], "api.lab.example.test") is None
