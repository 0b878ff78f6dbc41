"""The check of the security groups of a user-provisioned install."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ....module_utils._addresses import get_address_family
from ..._evidence import openstack
from ..._evidence.openstack import Cloud, SecurityGroup, SecurityGroupRule
from ..._plan.networks import MACHINE
from ..._site.config import SDN
from ..._site.site import Site
from ..check import check
from ..finding import FAIL, NOT_APPLICABLE, Causes, Finding, format_list, make_pass_finding, make_skip_finding
from .access import iter_cloud_or_failure, make_neutron_fix

_VRRP = "112"
_ETCD = ("tcp", 2379, 2380)
_GENEVE_PORT = 6081
_VXLAN_PORT = 4789


def _list_required_ports(site: Site, role: str) -> list[tuple[str, int, int]]:
    """Return the protocol, first port and last port of each range that nodes of `role` must accept."""
    view = site.openstack
    tunnel_port = _VXLAN_PORT if site.config.network_type == SDN else _GENEVE_PORT
    has_workers = "worker" in view.machine_counts or any(group_role == "worker" for group_role, _ in view.user_groups)
    ranges = [("tcp", 10250, 10250), ("tcp", 9000, 9999), ("udp", tunnel_port, tunnel_port)]
    if role == "master":
        ranges += [("tcp", 6443, 6443), ("tcp", 22623, 22623)]
    if role == "worker" or not has_workers:
        ranges += [("tcp", 80, 80), ("tcp", 443, 443)]
    if role == "master":
        ranges.append(_ETCD)
    if site.plan.managed_vips:
        ranges.append((_VRRP, 1, 65535))
    return ranges


@check(
    "openstack.security_groups",
    title="The user-created security groups allow traffic between the nodes",
    reason="Applies to user-provisioned machines. Evaluates the groups named after the cluster or its infra ID with "
    "the suffix -master or -worker, together with additionalSecurityGroupIDs. Fails if they block the machine network "
    "from the API, Ignition, etcd, the kubelet, ports 9000-9999, the overlay tunnel, ingress or VRRP.",
    remedy="Add the rule. A repair opens the port only to the machine network.",
    requirements=(openstack.NETWORKS, openstack.GROUPS),
    applies=lambda site: not site.plan.worker_count or site.openstack.is_user_provisioned,
    live=True,
)
def check_security_groups(site: Site, causes: Causes) -> Iterator[Finding]:
    view = site.openstack
    for cloud in iter_cloud_or_failure(site, causes, openstack.GROUPS):
        if isinstance(cloud, Finding):
            yield cloud
        elif len({group.name.rpartition("-")[0] for _, group in view.user_groups}) > 1:
            names = format_list(group.name for _, group in view.user_groups)
            yield make_skip_finding(cloud.project, f"Security groups of several installs match the cluster: {names}.")
        elif view.user_groups:
            for role, group in view.user_groups:
                yield _evaluate_group(site, cloud, role, group)
        elif view.is_user_provisioned:
            summary = f"No security group is named {site.plan.name}-master."
            yield make_skip_finding(cloud.project, summary, "Run again once it is created.")
        else:
            yield NOT_APPLICABLE  # The installer creates the groups.


def _is_allowed(site: Site, group: SecurityGroup, rules: list[SecurityGroupRule], required: SecurityGroupRule) -> bool:
    """Return whether `rules` allow `required` from the machine network or from every group of the cluster.

    etcd and VRRP traffic only has to be allowed from `group` itself.
    """
    is_group_internal = required.protocol == _VRRP or required.first_port == _ETCD[1]
    peers = [group] if is_group_internal else [peer for _, peer in site.openstack.user_groups]
    return all(
        any(replace(rule, source_group="").covers(required) for rule in rules if rule.source_group in ("", peer.id))
        for peer in peers
    )


def _evaluate_group(site: Site, cloud: Cloud, role: str, group: SecurityGroup) -> Finding:
    additional_ids = {
        value.text
        for layer in site.config.get_machine_layers(role)
        for value in layer.get("additionalSecurityGroupIDs").items
    }
    rules = [rule for other in cloud.groups if other is group or other.id in additional_ids for rule in other.rules]
    sources = [
        entry.network
        for entry in site.config.get_valid_networks(MACHINE)
        if get_address_family(entry.network) in site.plan.families
    ]
    required_rules = [
        SecurityGroupRule(get_address_family(source), *port_range, source)
        for source in sources[:1]
        for port_range in _list_required_ports(site, role)
    ]
    missing_rules = [rule for rule in required_rules if not _is_allowed(site, group, rules, rule)]
    if not missing_rules:
        finding = make_pass_finding(group.name, f"{group.name} allows the traffic that a {role} needs.")
        if len(sources) > 1:
            finding.uncertainty = (
                f"The rules were compared for {sources[0]} only. Check the other machine networks manually."
            )
        return finding
    desired_rules = []
    commands = []
    for rule in missing_rules:
        desired: dict[str, object] = {"group": group.id, "protocol": rule.protocol, "source": rule.source}
        command = f"openstack security group rule create --ethertype IPv{rule.family} --protocol {rule.protocol}"
        if rule.protocol != _VRRP:
            desired.update(first_port=rule.first_port, last_port=rule.last_port)
            command += f" --dst-port {rule.first_port}:{rule.last_port}"
        desired_rules.append(desired)
        commands.append(f"{command} --remote-ip {rule.source} {group.id}")
    return Finding(
        FAIL,
        group.name,
        f"The security group {group.name} blocks {format_list(missing_rules)} from the other nodes.",
        expected=f"ingress rules for {format_list(sources[:1])}",
        observed=f"{len(rules)} ingress rules, none of which allows this traffic",
        remedy="\n".join(["Run:", *commands]),
        fix=make_neutron_fix(site, rules=desired_rules),
    )
