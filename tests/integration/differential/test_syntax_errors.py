import random
import re

import pytest

from tests.integration.differential.mutations import generate_mutations, get_offline_validation_error, run_validator
from tests.lab import configs
from tests.lab.network import Host

CLUSTER = configs.Cluster()
SAMPLES = {
    "haproxy": CLUSTER.render_haproxy()[configs.HAPROXY],
    "dhcpd": CLUSTER.render_dhcpd()[configs.DHCPD],
    "kea": CLUSTER.render_kea()[configs.KEA].replace('"eth0"', '"lo"'),
    "dnsmasq": CLUSTER.render_dnsmasq()[configs.DNSMASQ],
    "named": CLUSTER.render_named()[configs.NAMED],
    "zones": CLUSTER.render_named()[configs.ZONE],
}


@pytest.mark.parametrize("kind", SAMPLES)
def test_offline_lint_agrees_with_daemon_validator(tmp_path, kind):
    path = tmp_path / "copy.conf"
    variants = [("unchanged", SAMPLES[kind]), *generate_mutations(SAMPLES[kind], random.Random(0), 3)]
    missed_mutations = []
    rejected_count = 0
    host = Host("checker")
    try:
        host.write("/etc/resolv.conf", "nameserver 127.0.0.1\n")
        for name, text in variants:
            path.write_bytes(text.encode())
            validator_error = run_validator(host, kind, path, "example.test")
            lint_error = get_offline_validation_error(kind, path, "example.test")
            if lint_error:
                assert validator_error, name
                assert re.match(rf"{path}:\d+: ", lint_error), name
                assert "U+" in lint_error or text.isascii(), name
                assert configs.STATS_PASSWORD not in lint_error
                assert configs.TSIG_SECRET not in lint_error
            if validator_error:
                rejected_count += 1
                if not lint_error:
                    missed_mutations.append(name)
    finally:
        host.stop()
    assert rejected_count > 10
    assert len(missed_mutations) <= rejected_count / 10, missed_mutations
