"""Checks of the Neutron networks, subnets and addresses that install-config references."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from dataclasses import replace

from ....module_utils._addresses import (
    filter_by_family,
    get_address_family,
    is_in_network,
    is_in_range,
    normalize_address,
    overlaps_any_network,
)
from ..._evidence import openstack
from ..._evidence.openstack import Cloud, NeutronSubnet
from ..._plan import versions
from ..._plan.model import RESOLVERS_VARIABLE
from ..._plan.networks import MACHINE
from ..._plan.tree import Value
from ..._site.openstack import is_usable_resolver
from ..._site.site import Site
from ..access import is_before_install
from ..check import check
from ..config.common import make_config_finding, make_config_fix
from ..finding import FAIL, WARN, Causes, Finding, format_list, make_pass_finding, make_skip_finding
from .access import iter_cloud_or_failure, make_neutron_fix, report_access_failure

_MIN_IPV6_MTU = 1380
_SEE_NETWORKS = "See openstack.networks."


@check(
    "openstack.networks",
    title="The external network and the supplied subnets exist and match install-config",
    reason="Fails if one is missing or ambiguous, if externalNetwork is not external or overlaps a network of the "
    "cluster, or if a supplied subnet is not a machineNetwork. If Neutron hides the external network's subnets from "
    "users with the member role, an overlap can be detected only through the floating IPs.",
    remedy="Correct the name, or change the CIDR of the cluster's network.",
    requirements=(openstack.NETWORKS, openstack.FLOATING_IPS),
    live=True,
)
def check_networks(site: Site, causes: Causes) -> Iterator[Finding]:
    for cloud in iter_cloud_or_failure(site, causes, openstack.NETWORKS):
        if isinstance(cloud, Finding):
            yield cloud
            continue
        findings = [*_evaluate_external_network(site, cloud), *_evaluate_supplied_subnets(site, cloud)]
        yield from findings
        if all(finding.status != FAIL for finding in findings):
            yield make_pass_finding(cloud.project, "The networks named in install-config exist.")


def _evaluate_external_network(site: Site, cloud: Cloud) -> Iterator[Finding]:
    value = site.openstack.section.get("externalNetwork")
    matches = site.openstack.external_networks
    if not value:
        return
    if len(matches) != 1 or not matches[0].is_external:
        if not matches:
            summary = f"The network {value.text} does not exist."
        elif len(matches) > 1:
            summary = f"{len(matches)} networks are named {value.text}."
        else:
            summary = f"The network {value.text} is not external."
        names = format_list(network.name for network in cloud.networks if network.is_external)
        yield make_config_finding(FAIL, value, summary, "one external network", f"Use an external network: {names}.")
        return
    if site.plan.families == [6]:
        summary = "A single-stack IPv6 cluster cannot have an external network."
        yield make_config_finding(FAIL, value, summary, "none", "Remove externalNetwork.")
    network_id = matches[0].id
    cidrs = [subnet.cidr for subnet in cloud.subnets if subnet.network_id == network_id]
    known_ranges = cidrs or [ip.address for ip in cloud.floating_ips if ip.network_id == network_id]
    are_nodes_external = any(subnet.network_id == network_id for subnet in site.openstack.subnets)
    overlaps = [
        (entry, external_range)
        for entry in site.config.get_valid_networks()
        for external_range in known_ranges
        if overlaps_any_network(entry.network, external_range) and not (are_nodes_external and entry.kind == MACHINE)
    ]
    for entry, external_range in overlaps:
        yield make_config_finding(
            FAIL,
            entry.value,
            f"{entry.label} overlaps {external_range} of the external network {value.text}, so traffic to that range "
            "is never routed out of the cluster.",
            f"a network outside {external_range}",
            f"Change the CIDR of {entry.kind}.",
        )
    if not cidrs and not overlaps:
        summary = f"Neutron hides the subnets of {value.text}, so an overlap cannot be ruled out."
        yield make_skip_finding(value.text, summary)


def _evaluate_supplied_subnets(site: Site, cloud: Cloud) -> Iterator[Finding]:
    view = site.openstack
    machine_cidrs = [entry.network for entry in site.config.get_valid_networks(MACHINE)]
    for supplied in view.supplied_subnets:
        value = supplied.value
        if len(supplied.matches) != 1:
            summary = f"{len(supplied.matches) or 'No'} subnets visible to the project match {value.text}."
            candidates = supplied.matches or [subnet for subnet in cloud.subnets if subnet.cidr in machine_cidrs]
            choices = format_list(f"{subnet.id} ({subnet.name})" for subnet in candidates or cloud.subnets)
            yield make_config_finding(FAIL, value, summary, "one subnet", f"Use the subnet's ID: {choices}.")
        elif (cidr := supplied.matches[0].cidr) not in machine_cidrs:
            summary = f"The subnet {value.text} is {cidr}, which is not a machineNetwork."
            yield make_config_finding(
                FAIL, value, summary, format_list(machine_cidrs), f"Set machineNetwork to {cidr}."
            )
    section = view.section.get("controlPlanePort", "network")
    value = section.get("id") or section.get("name")
    network_ids = {subnet.network_id for subnet in view.subnets}
    configured_ids = {network.id for network in view.find_networks(value.text)}
    if len(network_ids) > 1 or (value and network_ids and network_ids.isdisjoint(configured_ids)):
        summary = "The subnets are not all on the same network as controlPlanePort."
        yield make_config_finding(FAIL, value or view.subnet_values[0], summary, "one network")
    for network in cloud.networks:
        if network.id in network_ids and 6 in site.plan.families and 0 < network.mtu < _MIN_IPV6_MTU:
            summary = f"The network's MTU is {network.mtu}."
            expected = f"{_MIN_IPV6_MTU} for IPv6"
            yield make_config_finding(FAIL, view.subnet_values[0], summary, expected, "Increase the network's MTU.")


@check(
    "openstack.floating_ips",
    title="The floating IPs are allocated to the project and unused",
    reason="Runs before the install. Fails if a floating IP is not allocated to the project, is associated with "
    "anything but a VIP, is not on externalNetwork, or is used for both the API and ingress.",
    remedy="Allocate two with 'openstack floating ip create', and set them in install-config.",
    requirements=(openstack.NETWORKS, openstack.FLOATING_IPS),
    applies=lambda site: is_before_install(site) and site.config.floating_ips,
    live=True,
)
def check_floating_ips(site: Site, causes: Causes) -> Iterator[Finding]:
    for cloud in iter_cloud_or_failure(site, causes, openstack.FLOATING_IPS, openstack.NETWORKS):
        if isinstance(cloud, Finding):
            yield cloud
            continue
        for purpose, value in site.config.floating_ips.items():
            yield _evaluate_floating_ip(site, cloud, purpose, value)


def _evaluate_floating_ip(site: Site, cloud: Cloud, purpose: str, value: Value) -> Finding:
    external = site.openstack.section.get("externalNetwork")
    address = value.text
    floating_ip = next((ip for ip in cloud.floating_ips if ip.address == address), None)
    remedy = f"Allocate another:\nopenstack floating ip create {shlex.quote(external.text or 'NETWORK')}"
    if not external:
        summary = "Floating IPs require externalNetwork."
        return make_config_finding(FAIL, external, summary, "the network of the floating IPs")
    if purpose == "ingress" and site.config.floating_ips.get("api", Value()).text == address:
        summary = "The API and ingress cannot share a floating IP."
        return make_config_finding(FAIL, value, summary, "two different floating IPs", remedy)
    if not floating_ip:
        summary = f"The project {cloud.project} has no floating IP {address}."
        return make_config_finding(FAIL, value, summary, "a floating IP allocated to the project", remedy)
    external_ids = [network.id for network in site.openstack.external_networks]
    if external_ids and floating_ip.network_id not in external_ids:
        summary = f"{address} is not on the network {external.text}."
        return make_config_finding(FAIL, value, summary, f"a floating IP on {external.text}", remedy)
    is_on_user_vip_port = floating_ip.fixed_address in site.plan.vips and site.openstack.has_user_vip_ports
    # The installer requires the status DOWN. In a user-provisioned install, it has already validated install-config.
    has_valid_status = floating_ip.status == "DOWN" or (is_on_user_vip_port and site.openstack.is_user_provisioned)
    if not has_valid_status or (floating_ip.port_id and not is_on_user_vip_port):
        owner = f" by the port {floating_ip.port_id} ({floating_ip.fixed_address})" if floating_ip.port_id else ""
        summary = f"The floating IP {address} is in use{owner}."
        return make_config_finding(FAIL, value, summary, "an unused floating IP", remedy)
    return make_pass_finding(address, f"The floating IP {address} is allocated to the project and available.")


@check(
    "openstack.vip_ports",
    title="The VIPs are free on the supplied subnet",
    reason="Runs before the install. Fails if a Neutron port uses a VIP, or if a VIP of a single-stack IPv4 cluster is "
    "in an allocation pool. With IPv6 or user-provisioned machines, a port that you created for the VIP is accepted. "
    "Other projects' ports on a shared network are not visible.",
    remedy="Choose VIPs outside the allocation pools, or shrink the pools.",
    requirements=(openstack.NETWORKS, openstack.PORTS, openstack.GROUPS),
    applies=lambda site: is_before_install(site) and site.openstack.subnet_values and site.plan.vips,
    live=True,
)
def check_vip_ports(site: Site, causes: Causes) -> Iterator[Finding]:
    for cloud in iter_cloud_or_failure(site, causes, openstack.NETWORKS, openstack.PORTS):
        if isinstance(cloud, Finding):
            yield cloud
            continue
        for vip in dict.fromkeys(site.plan.vips):
            subnets = [subnet for subnet in site.openstack.subnets if is_in_network(vip, subnet.cidr)]
            if subnets:
                yield _evaluate_vip(site, cloud, vip, subnets[0])
            else:
                yield make_skip_finding(vip, "No supplied subnet contains this VIP.", _SEE_NETWORKS)


def _evaluate_vip(site: Site, cloud: Cloud, vip: str, subnet: NeutronSubnet) -> Finding:
    plan = site.plan
    subnet_name = subnet.name or subnet.id
    ports = [port for port in cloud.ports if vip in port.addresses and port.network_id == subnet.network_id]
    for port in ports:
        if plan.managed_vips and (port.device_owner or not site.openstack.has_user_vip_ports):
            owner = f", owned by {port.device_owner}" if port.device_owner else ""
            return Finding(
                FAIL,
                vip,
                f"The VIP {vip} is in use on {subnet_name}.",
                expected="a free address",
                observed=f"the port {port.name or port.id}{owner}",
                remedy="Choose another VIP, or delete that port.",
            )
    pools = ["-".join(pool) for pool in subnet.pools if is_in_range(vip, *pool)]
    is_exempt = not plan.managed_vips and site.config.is_version_in(versions.USER_MANAGED_VIPS_MAY_BE_POOLED)
    if pools and plan.families == [4] and not is_exempt:
        return Finding(
            FAIL,
            vip,
            f"The VIP {vip} is in an allocation pool of {subnet_name}, which the installer rejects.",
            expected="an address outside the allocation pools",
            observed=format_list(pools),
            remedy="Choose another VIP, or shrink the pool.",
        )
    if not ports and len(plan.families) == 2 and site.config.floating_ips and plan.managed_vips:
        return Finding(
            FAIL,
            vip,
            f"No port has the VIP {vip}. With dual-stack, the installer needs one to associate the floating IP with.",
            expected="a port with both VIPs",
            observed="none",
            remedy="Create it with 'openstack port create'.",
        )
    return make_pass_finding(vip, f"The VIP {vip} is free on {subnet_name}, or has a dedicated port.")


@check(
    "openstack.subnet_dns",
    title="The nodes' subnet provides a DNS resolver",
    reason="A subnet without dns_nameservers provides the resolvers of Neutron's host, which instances often cannot "
    "reach. Warns if none is set. Fails if all are loopback or 0.0.0.0, or if externalDNS is set together with a "
    "supplied subnet. dns.resolver checks whether they respond.",
    remedy="Set externalDNS, or the supplied subnet's dns_nameservers. For a repair, set preflight_resolvers.",
    requirements=(openstack.NETWORKS,),
    live=True,
)
def check_subnet_dns(site: Site, causes: Causes) -> Iterator[Finding]:
    view = site.openstack
    external_dns = view.section.get("externalDNS")
    # Resolvers from any other source are the ones under test, so a repair cannot use them.
    overrides = site.plan.resolvers if site.plan.resolvers_source == RESOLVERS_VARIABLE else []
    overrides = [address for address in overrides if normalize_address(address) and is_usable_resolver(address)]
    if not view.subnet_values:
        resolvers = list(filter(None, (normalize_address(value.text) for value in external_dns.items)))
        label = "The subnet that the installer creates"
        finding = _evaluate_resolvers(
            str(external_dns.location), label, resolvers, "Set platform.openstack.externalDNS."
        )
        yield replace(finding, fix=make_config_fix(site, external_dns=overrides) if overrides else None)
    elif external_dns.items:
        summary = "The installer rejects externalDNS together with a supplied subnet."
        yield make_config_finding(
            FAIL, external_dns, summary, "only one of the two", "Set the resolvers on the subnet."
        )
    else:
        if failure := report_access_failure(site, causes, openstack.NETWORKS):
            yield failure
        elif not view.subnets:
            yield make_skip_finding(site.plan.domain, "The subnet was not found.", _SEE_NETWORKS)
        for subnet in view.subnets:
            if subnet.resolvers or not view.resolvers:
                yield _evaluate_subnet_resolvers(site, subnet, overrides)


def _evaluate_subnet_resolvers(site: Site, subnet: NeutronSubnet, overrides: list[str]) -> Finding:
    desired = filter_by_family(get_address_family(subnet.cidr), overrides)
    options = " ".join(f"--dns-nameserver {address}" for address in desired or ["ADDRESS"])
    remedy = f"Run:\nopenstack subnet set --no-dns-nameservers {options} {subnet.id}"
    name = subnet.name or subnet.id
    finding = _evaluate_resolvers(name, f"The subnet {name}", subnet.resolvers, remedy)
    if desired:
        finding.fix = make_neutron_fix(site, subnets=[{"subnet": subnet.id, "resolvers": desired}])
    return finding


def _evaluate_resolvers(subject: str, subnet_label: str, resolvers: list[str], remedy: str) -> Finding:
    expected = "a resolver that nodes can reach"
    if not resolvers:
        summary = f"{subnet_label} has no DNS resolver, so nodes get Neutron's default, which may not work."
        return Finding(WARN, subject, summary, expected, "none", remedy)
    if not any(map(is_usable_resolver, resolvers)):
        summary = f"{subnet_label} has no usable DNS resolver."
        return Finding(FAIL, subject, summary, expected, format_list(resolvers), remedy)
    return make_pass_finding(subject, f"{subnet_label} provides the resolvers {format_list(resolvers)}.")
