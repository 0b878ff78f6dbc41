"""No edit reaches a server without a declared footprint and the guard's approval."""

from dataclasses import dataclass, replace

import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._balancer.desired import Member
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.finding import FAIL, Finding
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._desired import balancer, boot, dhcp, dns, kinds
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._desired.fix import Edit, Fix
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._desired.host import StartDaemon
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._ownership.conflict import Conflict
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan.model import Node
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._repair import steps
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._repair.guard import Guard

NAME = "worker-1.lab.example.test"
ADDRESS = "192.0.2.22"
NODE = Node("worker-1", "worker", NAME, [ADDRESS], "52:54:00:00:00:22")
MENU = boot.BootFile("/var/lib/tftpboot/pxelinux.cfg/01-52-54-00-00-00-22", "tftp://192.0.2.2/menu", "192.0.2.2")
SERVICE = balancer.SetService(443, "lab-https", "192.0.2.2", [], [NAME, ADDRESS], {})
MEMBER = Member("worker-1", ADDRESS, NAME)
NODE_EDITS = {
    "A record": dns.SetRecord(NAME, "A", [ADDRESS], True, "", []),
    "PTR record": dns.SetRecord("22.2.0.192.in-addr.arpa", "PTR", [NAME], True, "", []),
    "record removal": dns.RemoveRecordValue(NAME, "A", ADDRESS, "", []),
    "reservation": dhcp.SetReservation(NAME, NODE.mac, ADDRESS),
    "reservation removal": dhcp.RemoveReservation(NAME, NODE.mac, ADDRESS),
    "lease options": dhcp.SetLeaseOptions("192.0.2.0/24", [NODE.mac, ADDRESS], {"lease_seconds": 86400}),
    "range": dhcp.ExcludeFromRange(ADDRESS),
    "member": replace(SERVICE, changes={"members": [MEMBER]}),
    "member removal": replace(SERVICE, changes={"absent_members": [MEMBER]}),
    "pool removal": replace(SERVICE, changes={"absent": True}),
    "install entry": boot.WriteInstallEntry(MENU, NODE, "/template", 1, {}),
    "menu mode": boot.MakeMenuReadable(MENU, NODE),
    "menu removal": boot.RemoveBootFile(MENU, NODE),
}


def make_finding(edit):
    return Finding(FAIL, "helper", "", fix=Fix(["helper"], [edit]), id="dns.node")


@pytest.mark.parametrize("name", NODE_EDITS)
def test_conflict_blocks_edit_of_its_node_only(name):
    finding = make_finding(NODE_EDITS[name])
    blocked = Guard([Conflict("db", "", "", [NAME, ADDRESS, NODE.mac])]).restrict_finding(finding)
    approved = Guard([Conflict("db", "", "", ["192.0.2.21"])]).restrict_finding(finding)
    assert blocked.fix is None
    assert blocked.blocked_fix.owners == ["db"]
    assert approved.fix.desired == finding.fix.desired


def test_edit_without_footprint_raises():
    @dataclass
    class EditWithoutFootprint(Edit):
        kind = kinds.DNS

        def to_options(self):
            return {}

    with pytest.raises(TypeError, match="get_footprint"):
        EditWithoutFootprint()


def test_undeclared_kind_raises():
    with pytest.raises(TypeError, match="fix_ntp"):
        Fix(["helper"], [StartDaemon(kinds.RepairKind("fix_ntp", "ntp_config"))])


def test_fix_without_approval_is_not_scheduled():
    finding = make_finding(NODE_EDITS["A record"])
    with pytest.raises(RuntimeError, match="has not passed the guard"):
        steps.list_pending_steps([finding], [], False, [])
    assert len(steps.list_pending_steps([Guard([]).restrict_finding(finding)], [], False, [])) == 1
