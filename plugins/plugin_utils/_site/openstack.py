"""Resolves the networks, subnets, flavors and security groups of install-config in the OpenStack evidence."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property

from ...module_utils._addresses import parse_address, remove_duplicates
from ...module_utils._probes.ovn import LogicalSwitch, SwitchQuery
from .._evidence.model import HostEvidence
from .._evidence.openstack import Cloud, Flavor, NeutronNetwork, NeutronSubnet, SecurityGroup
from .._plan.tree import Value
from .nodes import SiteNodes

# The installer's infra ID is the cluster name, truncated to this length, plus five random characters.
_MAX_INFRA_ID_PREFIX_LENGTH = 21
_ROLE_BY_SUFFIX = {"master": "master", "controlplane": "master", "worker": "worker", "compute": "worker"}


@dataclass
class SuppliedSubnet:
    value: Value
    matches: list[NeutronSubnet]


def is_usable_resolver(address: str) -> bool:
    return not (parse_address(address).is_loopback or parse_address(address).is_unspecified)


class OpenstackView:
    def __init__(self, site: SiteNodes) -> None:
        self.site = site
        self.plan = site.plan
        self.applies = self.plan.platform == "openstack"
        self.section = site.config.platform if self.applies else Value()
        self.infra_id_prefix = self.plan.name[:_MAX_INFRA_ID_PREFIX_LENGTH].rstrip("-")

    @property
    def cloud(self) -> Cloud | None:
        return self.site.evidence[self.plan.hosts.installer].cloud

    @property
    def subnet_values(self) -> list[Value]:
        """The subnet references of controlPlanePort, or else machinesSubnet."""
        subnets = [fixed_ip.get("subnet") for fixed_ip in self.section.get("controlPlanePort", "fixedIPs").items]
        if subnets:
            return [subnet.get("id") or subnet.get("name") for subnet in subnets]
        machines_subnet = self.section.get("machinesSubnet")
        return [machines_subnet] if machines_subnet else []

    @cached_property
    def supplied_subnets(self) -> list[SuppliedSubnet]:
        if not self.cloud:
            return []
        section = self.section.get("controlPlanePort", "network")
        network_ids = [network.id for network in self.find_networks((section.get("id") or section.get("name")).text)]
        supplied = []
        for value in self.subnet_values:
            matches = [subnet for subnet in self.cloud.subnets if value.text in (subnet.id, subnet.name)]
            matches_on_network = [subnet for subnet in matches if subnet.network_id in network_ids]
            supplied.append(SuppliedSubnet(value, matches_on_network or matches))
        return supplied

    @property
    def subnets(self) -> list[NeutronSubnet]:
        return [supplied.matches[0] for supplied in self.supplied_subnets if len(supplied.matches) == 1]

    def find_networks(self, id_or_name: str) -> list[NeutronNetwork]:
        if not self.cloud or not id_or_name:
            return []
        return [network for network in self.cloud.networks if id_or_name in (network.id, network.name)]

    @property
    def external_networks(self) -> list[NeutronNetwork]:
        """The matches of externalNetwork, which the installer resolves by name only."""
        name = self.section.get("externalNetwork").text
        return [network for network in self.find_networks(name) if network.name == name]

    @property
    def resolvers(self) -> list[str]:
        return remove_duplicates(
            address for subnet in self.subnets for address in subnet.resolvers if is_usable_resolver(address)
        )

    def get_flavor_value(self, role: str) -> Value:
        values = (layer.get("type") for layer in self.site.config.get_machine_layers(role))
        return next(filter(None, values), self.section.get("computeFlavor"))

    def find_flavors(self, role: str) -> list[Flavor]:
        name = self.get_flavor_value(role).text
        return [flavor for flavor in self.cloud.flavors if flavor.name == name] if self.cloud else []

    def get_root_volume_gb(self, role: str) -> int:
        return self.site.config.get_machine_setting(role, "rootVolume.size").get_int(0)

    @property
    def machine_counts(self) -> dict[str, int]:
        """The number of machines by role. There is no worker key without workers."""
        counts = {"master": self.plan.master_count}
        listed_workers = sum(node.role in ("worker", "infra") for node in self.plan.nodes)
        if worker_count := max(self.plan.worker_count, listed_workers):
            counts["worker"] = worker_count
        return counts

    @cached_property
    def user_groups(self) -> list[tuple[str, SecurityGroup]]:
        """The role and group of each security group that the user created for this cluster."""
        # The documented user-provisioned install sets the compute replicas to zero.
        if not self.cloud or (self.plan.worker_count and not self._has_bootstrap):
            return []
        prefix = rf"{re.escape(self.plan.name)}|{re.escape(self.infra_id_prefix)}-[a-z0-9]{{5}}"
        pattern = re.compile(rf"(?:{prefix})-({'|'.join(_ROLE_BY_SUFFIX)})")
        return [
            (_ROLE_BY_SUFFIX[match[1]], group)
            for group in self.cloud.groups
            if (match := pattern.fullmatch(group.name))
        ]

    @property
    def _has_bootstrap(self) -> bool:
        return any(node.role == "bootstrap" for node in self.plan.nodes)

    @property
    def is_user_provisioned(self) -> bool:
        return self._has_bootstrap or bool(self.user_groups)

    @property
    def has_user_vip_ports(self) -> bool:
        """Whether the user creates the VIP ports and associates their floating IPs."""
        return self.is_user_provisioned or 6 in self.plan.families

    @property
    def switch_name(self) -> str:
        """The name of the cluster's OVN logical switch. Empty if it is unknown or ambiguous."""
        if self.plan.ovn_switch:
            return self.plan.ovn_switch
        if self.subnet_values:
            network_ids = remove_duplicates(subnet.network_id for subnet in self.subnets)
        else:
            installer_pattern = re.compile(rf"{re.escape(self.infra_id_prefix)}-[a-z0-9]{{5}}-openshift")
            networks = self.cloud.networks if self.cloud else []
            network_ids = [network.id for network in networks if installer_pattern.fullmatch(network.name)]
        return f"neutron-{network_ids[0]}" if len(network_ids) == 1 else ""

    @property
    def lookup(self) -> SwitchQuery | None:
        return SwitchQuery(self.plan.ovn_access, self.switch_name, self.plan.domain) if self.switch_name else None

    @cached_property
    def switches(self) -> list[tuple[HostEvidence, LogicalSwitch]]:
        """Each host's result for the switch, with those without errors first."""
        results = [
            (host, switch) for host in self.site.get_hosts(self.plan.hosts.ovn) for switch in host.answers.switches
        ]
        return sorted(results, key=lambda result: (bool(result[1].problem), bool(result[1].southbound_problem)))

    @property
    def may_intercept_dns(self) -> bool:
        """Whether OVN may answer the nodes' DNS queries itself."""
        return self.applies or bool(self.plan.hosts.ovn)
