"""Sets subnet resolvers, adds security group rules and clears port DNS names. Reads each change back."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any, Callable

from ....module_utils._addresses import get_address_family
from ....module_utils._editing import backups
from ....module_utils._editing.result import EditOptions, EditResult
from ....module_utils._editing.workspace import UnsafeEditError
from ....module_utils._parsing.source import SourceLocation
from ..._evidence.openstack import SecurityGroupRule
from ..._plan.openstack import OpenstackCredentials
from ..api_operations import ApiOperation, apply_operations, record_changes
from .query import parse_ingress_rules
from .session import CloudError, classify_error, open_connection

_TIMEOUT_SECONDS = 10


def _find_resource(find: Any, kind: str, name: str) -> Any:
    resource = find(name)
    if resource is None:
        raise UnsafeEditError(SourceLocation(), f"the project has no {kind} {name}")
    return resource


def _plan_subnet_resolvers(neutron: Any, desired: dict[str, Any]) -> Iterator[ApiOperation]:
    subnet = _find_resource(neutron.find_subnet, "subnet", desired["subnet"])
    if subnet.dns_nameservers != desired["resolvers"]:
        old = ", ".join(subnet.dns_nameservers) or "none"
        new = ", ".join(desired["resolvers"]) or "none"
        update = partial(neutron.update_subnet, subnet.id, dns_nameservers=desired["resolvers"])
        yield ApiOperation(f"set the resolvers of the subnet {subnet.name or subnet.id} from {old} to {new}", update)


def _plan_ingress_rule(neutron: Any, desired: dict[str, Any]) -> Iterator[ApiOperation]:
    group = _find_resource(neutron.find_security_group, "security group", desired["group"])
    first_port = desired["first_port"]
    last_port = desired["last_port"] or first_port
    source = desired["source"]
    rule = SecurityGroupRule(
        get_address_family(source), desired["protocol"], first_port or 1, last_port or 65535, source
    )
    if not any(existing.covers(rule) for existing in parse_ingress_rules(group)):
        create = partial(
            neutron.create_security_group_rule,
            security_group_id=group.id,
            direction="ingress",
            ether_type=f"IPv{rule.family}",
            protocol=rule.protocol,
            port_range_min=first_port or None,
            port_range_max=last_port or None,
            remote_ip_prefix=source,
            description="groundcrew.openshift",
        )
        yield ApiOperation(f"allow {rule} from {source} in the security group {group.name}", create)


def _plan_dns_name_removal(neutron: Any, port_id: str) -> Iterator[ApiOperation]:
    port = _find_resource(neutron.find_port, "port", port_id)
    if port.dns_name:
        clear = partial(neutron.update_port, port.id, dns_name="")
        yield ApiOperation(f"clear the dns_name {port.dns_name} of the port {port.name or port.id}", clear)


_PLANNERS: dict[str, Callable[[Any, Any], Iterator[ApiOperation]]] = {
    "subnets": _plan_subnet_resolvers,
    "rules": _plan_ingress_rule,
    "unnamed_ports": _plan_dns_name_removal,
}


def apply_changes(
    credentials: OpenstackCredentials, entries_by_option: dict[str, list[Any]], options: EditOptions
) -> EditResult:
    """Apply `entries_by_option`, which is keyed by module option. A failed entry does not affect the others."""
    result = EditResult(backups.OPENSTACK)
    try:
        with open_connection(credentials, _TIMEOUT_SECONDS) as connection:
            for option, entries in entries_by_option.items():
                for entry in entries:
                    _apply_entry(connection, option, entry, result, options)
    except CloudError as error:
        result.refused.append(f"the login failed: {error}")
    record_changes(result, options)
    return result


def _apply_entry(connection: Any, option: str, entry: Any, result: EditResult, options: EditOptions) -> None:
    try:
        plan_operations = partial(_PLANNERS[option], connection.network, entry)
        if apply_operations(plan_operations(), result, options):
            result.refused += [f"this did not take effect: {operation.description}" for operation in plan_operations()]
    except UnsafeEditError as error:
        result.refused.append(str(error))
    except Exception as error:  # openstacksdk raises many unrelated exception types.
        result.refused.append(f"an entry of {option} failed: {classify_error(error).detail}")
