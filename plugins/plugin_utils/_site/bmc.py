"""Builds the request for each host's BMC, and looks up the results."""

from __future__ import annotations

from functools import cached_property

from ...module_utils._bmc.model import BmcRequest, BmcResult, BmcSystem
from ...module_utils._http.client import Hop
from ...module_utils._http.trust import format_pem
from .._plan import bmc_address
from .._plan.bmc_address import BmcAddress
from .._plan.model import HostBmc
from .node_network import NodeNetworkView
from .nodes import SiteNodes

_IPMI_PORT = 623


class BmcView:
    def __init__(self, site: SiteNodes, node_network: NodeNetworkView) -> None:
        self.site = site
        self.plan = site.plan
        self.node_network = node_network

    @cached_property
    def addresses(self) -> dict[str, BmcAddress]:
        """The parsed address of each Redfish or IPMI BMC, by BMC key."""
        parsed = {bmc.key: bmc_address.parse_bmc_address(bmc.address) for bmc in self.plan.bmcs}
        return {
            key: address
            for key, address in parsed.items()
            if address and (address.is_redfish or address.driver == "ipmi")
        }

    @property
    def covers_all_nodes(self) -> bool:
        """Whether every node has a BMC. The bootstrap node is exempt, because it is often a temporary VM."""
        bmcs = [bmc for bmc in self.plan.bmcs if bmc.role != "bootstrap"]
        return bool(bmcs) and len(bmcs) >= sum(node.role != "bootstrap" for node in self.site.nodes)

    @cached_property
    def _ca_bundle(self) -> str:
        bundle = self.plan.inputs.trust_bundle
        return format_pem([*self.plan.inputs.bmc_authorities, *(bundle.certificates if bundle else [])])

    def build_request(self, bmc: HostBmc) -> BmcRequest | None:
        """Return the request for `bmc`, or None if its host name is not resolved yet or it was already queried."""
        address = self.addresses.get(bmc.key)
        if not address:
            return None
        ip_addresses = self.node_network.resolve_addresses(address.host)
        if not ip_addresses or bmc.key in self.results:
            return None
        is_tls = address.is_redfish and address.scheme != "http"
        default_port = _IPMI_PORT
        if address.is_redfish:
            default_port = 443 if is_tls else 80
        server = Hop(address.host, address.port or default_port, is_tls, ip_addresses)
        ca_bundle = self._ca_bundle if is_tls and bmc.verifies_certificate else None
        return BmcRequest(bmc.key, server, not address.is_redfish, address.path, ca_bundle)

    @cached_property
    def results(self) -> dict[str, BmcResult]:
        hosts = self.site.get_hosts(self.plan.hosts.vantages)
        return {result.question.key: result for host in hosts for result in host.answers.bmcs}

    def get_system(self, bmc: HostBmc) -> BmcSystem | None:
        return self.results[bmc.key].system if bmc.key in self.results else None

    def get_boot_mode(self, node: str) -> str:
        """Return "UEFI" or "Legacy" as reported by the BMC of `node`, or "" if it is unknown."""
        systems = (self.get_system(bmc) for bmc in self.plan.bmcs if bmc.node == node)
        return next((system.boot_mode for system in systems if system), "")
