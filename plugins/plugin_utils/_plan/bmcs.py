"""Collects the BMCs from install-config, a ClusterInstance and preflight_nodes, and stores their credentials."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils._addresses import normalize_mac
from .credentials import Secrets
from .declarations import BMC, CLUSTER_INSTANCE, FENCING, INSTALL_CONFIG, MAC, NODE_LIST, Declaration
from .host_network import get_mac_values, is_true
from .matching import DeclarationGroup
from .merge import merge_declarations
from .model import HostBmc, Plan
from .node_list import BmcAccess
from .tree import Value


def collect_bmcs(
    groups: list[DeclarationGroup],
    plan: Plan,
    listed_access: Mapping[str, BmcAccess],
    secrets: Secrets,
    include_files: bool,
) -> list[HostBmc]:
    """Return the BMC of each node, or several where its sources contradict each other."""
    sources = (CLUSTER_INSTANCE, INSTALL_CONFIG, FENCING, NODE_LIST) if include_files else (NODE_LIST,)
    roles = {node.name: node.role for node in plan.all_nodes}
    bmcs: list[HostBmc] = []
    bmcs_by_address: dict[str, HostBmc] = {}
    for source in sources:
        for group in groups:
            for declaration in group:
                if declaration.source != source or not declaration.bmc:
                    continue
                bmc = _make_bmc(declaration, group, roles, secrets)
                existing = None
                if source in (FENCING, NODE_LIST):
                    addresses = [bmc.address, *_get_equivalent_addresses(declaration, group)]
                    existing = next(filter(None, map(bmcs_by_address.get, addresses)), None)
                # A second listed node with the same BMC is kept, so that bmc.system can name both.
                if not existing or existing.is_from_node_list:
                    bmcs.append(bmc)
                    bmcs_by_address.setdefault(bmc.address, bmc)
                    existing = bmc
                if source == NODE_LIST:
                    _apply_access(existing, listed_access[declaration.node.fqdn], secrets)
    return bmcs


def _get_equivalent_addresses(declaration: Declaration, group: DeclarationGroup) -> list[str]:
    """Return the BMC addresses in `group` that do not contradict that of a listed node."""
    if declaration.source != NODE_LIST or not declaration.bmc:
        return []
    return [
        member.get_texts(BMC)[0] for member in group if member.bmc and not member.bmc.conflicts_with(declaration.bmc)
    ]


def _make_bmc(declaration: Declaration, group: DeclarationGroup, roles: Mapping[str, str], secrets: Secrets) -> HostBmc:
    node = merge_declarations(group)
    host = declaration.host
    address = declaration.select_attributes(BMC)[0]
    is_listed = declaration.source == NODE_LIST
    key = f"preflight_nodes ({declaration.node.name})" if is_listed else host.path
    bmc = HostBmc(
        key=key,
        node=node.name if any(member.is_named for member in group) else key,
        address=address.text,
        location=key if is_listed else address.location,
        has_credentials=bool(secrets.bmc_credentials.get(key)),
        is_from_node_list=is_listed,
        role=roles.get(node.name, node.role),
        macs=next(filter(None, map(_get_boot_macs, group if is_listed else [declaration, *group])), []),
        hints=next(filter(None, (member.host.get("rootDeviceHints") for member in group)), Value()),
    )
    if declaration.source == FENCING:
        bmc.verifies_certificate = host.get("certificateVerification").text != "Disabled"
    elif not is_listed:
        # The hub's templates disable certificate verification.
        is_disabled = declaration.source == CLUSTER_INSTANCE or is_true(
            host.get("bmc", "disableCertificateVerification")
        )
        bmc.verifies_certificate = not is_disabled
        bmc.boot_mode = host.get("bootMode").text or "UEFI"
    return bmc


def _get_boot_macs(declaration: Declaration) -> list[str]:
    """Return the MACs in `declaration`, at least one of which the machine must have."""
    if declaration.source == NODE_LIST:
        return declaration.get_texts(MAC)
    host = declaration.host
    values = [host.get("bootMACAddress")] if host.get("bootMACAddress") else get_mac_values(host)
    return list(filter(None, (normalize_mac(value.text) for value in values)))


def _apply_access(bmc: HostBmc, access: BmcAccess, secrets: Secrets) -> None:
    """Apply `access` to `bmc`. A BMC from the installer's files gets only the credentials, and only if it has none."""
    if bmc.is_from_node_list:
        bmc.verifies_certificate = access.verifies_certificate
    if not bmc.has_credentials:
        secrets.bmc_credentials[bmc.key] = access.credentials
        bmc.has_credentials = True
