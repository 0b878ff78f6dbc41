"""Combines the plan and the evidence into the views that the checks use."""

from __future__ import annotations

from collections.abc import Mapping

from .._evidence.model import HostEvidence
from .._plan.model import Plan
from .bmc import BmcView
from .boot import BootView
from .cluster import ClusterView
from .dhcp import DhcpView
from .dns import DnsView
from .forwarding import ForwardingView
from .lb import BalancerView
from .node_network import NodeNetworkView
from .nodes import SiteNodes
from .openstack import OpenstackView
from .payload import PayloadView
from .pulls import PullView
from .registries import RegistryView
from .rehearsal import RehearsalView
from .vsphere import VsphereView
from .work_order import WorkOrder
from .zones import ZoneView


class Site(SiteNodes):
    """All views of one site. Each view receives the views that it depends on."""

    def __init__(self, plan: Plan, evidence: Mapping[str, HostEvidence]) -> None:
        super().__init__(plan, evidence)
        self.dhcp = DhcpView(self)
        self.boot = BootView(self, self.dhcp)
        self.openstack = OpenstackView(self)
        self.dns = DnsView(self, self.dhcp, self.openstack)
        self.zones = ZoneView(self, self.dns)
        self.lb = BalancerView(self, self.dns)
        self.work_order = WorkOrder(self, self.dns, self.lb)
        self.registries = RegistryView(self)
        self.node_network = NodeNetworkView(
            self, self.dhcp, self.dns, self.lb, self.openstack, self.registries, self.boot
        )
        self.pulls = PullView(self.registries, self.node_network)
        self.payload = PayloadView(self.registries, self.pulls, self.node_network)
        self.bmc = BmcView(self, self.node_network)
        self.vsphere = VsphereView(self, self.dns)
        self.forwarding = ForwardingView(self, self.dns, self.node_network, self.zones)
        self.rehearsal = RehearsalView(self, self.lb)
        self.cluster = ClusterView(self, self.lb)
