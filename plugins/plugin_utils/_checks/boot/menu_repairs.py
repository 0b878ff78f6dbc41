"""Derives a node's own menu file from an existing one. A file that other machines boot from is never changed."""

from __future__ import annotations

from functools import partial

from ....module_utils._addresses import is_in_network
from ....module_utils._boot import urls
from ....module_utils._boot.arguments import DEVICE
from ....module_utils._boot.entries import infer_role_from_url
from ....module_utils._boot.model import MISSING, SERVED
from ..._desired.boot import MakeMenuReadable, WriteInstallEntry
from ..._desired.fix import Fix
from ..._plan.model import Node
from ..._site.boot import NodeBootPath
from ..._site.site import Site
from .common import build_boot_fix, get_planned_config_pool, get_usable_paths


def build_entry_fix(site: Site, node_path: NodeBootPath) -> Fix | None:
    """Return a fix that gives the node its own install entry, if an existing entry is a safe template for it."""
    node = node_path.node
    entry = node_path.boot_path.entry
    if not node or not site.boot.get_ignition_role(node) or not _has_planned_mac(site, node):
        return None
    node_menu_fetch = next((fetch for fetch in node_path.boot_path.fetches if is_named_for(fetch.url, node)), None)
    if entry and is_named_for(entry.location.file, node):
        target_url = entry.location.file
        other_paths = [path for path in site.boot.node_boot_paths if path.node != node]
        if any(fetch.url == target_url for path in other_paths for fetch in path.boot_path.fetches):
            return None
        templates = [node_path]
    elif node_menu_fetch and node_menu_fetch.outcome == MISSING:
        target_url = node_menu_fetch.url
        templates = [*_find_sibling_templates(site, node_path), node_path]
    else:
        return None
    if target_url not in site.boot.files:
        return None
    target_host, _ = site.boot.files[target_url]
    for template in templates:
        replacements = _build_replacements(site, template, node_path, node)
        location = template.boot_path.entry.location if template.boot_path.entry else None
        if replacements is None or not location or location.file not in site.boot.files:
            continue
        template_host, template_file = site.boot.files[location.file]
        if template_host == target_host:
            build_edit = partial(
                WriteInstallEntry,
                node=node,
                template_path=template_file.path,
                template_line=location.line,
                replacements=replacements,
            )
            return build_boot_fix(site, target_url, build_edit)
    return None


def _find_sibling_templates(site: Site, node_path: NodeBootPath) -> list[NodeBootPath]:
    """Return the paths with the same loaders and their own menu file, preferring those with the same role.

    An install entry wipes a disk, so this returns [] unless they all have the same install device.
    """
    siblings = [
        path
        for path in get_usable_paths(site)
        if path.boot_path.loaders == node_path.boot_path.loaders and _has_node_specific_menu(path)
    ]
    config_pool = get_planned_config_pool(site, node_path)
    siblings = [path for path in siblings if get_planned_config_pool(site, path) == config_pool] or siblings
    return siblings if len(set(map(_get_install_device, siblings))) == 1 else []


def build_readable_menu_fix(site: Site, node_path: NodeBootPath, url: str) -> Fix | None:
    """Return the fix for a menu that its server cannot read. File modes are a common way to disable an entry."""
    node = node_path.node
    if not node or not _has_planned_mac(site, node):
        return None
    return build_boot_fix(site, url, partial(MakeMenuReadable, node=node))


def _has_planned_mac(site: Site, node: Node) -> bool:
    """Return whether the plan contains the MAC of `node`. Conflict detection decides whether the machine is in use."""
    return any(planned_node.mac == node.mac for planned_node in site.plan.all_nodes)


def is_named_for(url: str, node: Node) -> bool:
    return node.mac.replace(":", "") in url.lower().replace(":", "").replace("-", "")


def _has_node_specific_menu(node_path: NodeBootPath) -> bool:
    return bool(
        node_path.node
        and node_path.boot_path.entry
        and is_named_for(node_path.boot_path.entry.location.file, node_path.node)
    )


def _get_install_device(node_path: NodeBootPath) -> str:
    arguments = node_path.boot_path.entry.arguments if node_path.boot_path.entry else None
    return arguments.values.get(DEVICE, "") if arguments else ""


def _build_replacements(
    site: Site, template: NodeBootPath, node_path: NodeBootPath, node: Node
) -> dict[str, str] | None:
    """Return the substitutions that turn the entry of `template` into one for `node`, or None if that is unsafe."""
    entry = template.boot_path.entry
    if not entry or not entry.arguments or not entry.configs or template.boot_path.manual_selection_reason:
        return None
    arguments = entry.arguments
    clusters = [config.ignition.cluster for config in entry.configs if config.ignition and config.ignition.cluster]
    is_other_cluster = any(not cluster.endswith(f".{site.plan.domain}") for cluster in clusters)
    is_served = any(
        fetch.url == entry.location.file and fetch.outcome == SERVED for fetch in template.boot_path.fetches
    )
    config_name = urls.get_file_name(entry.configs[0].fetch.url)
    is_named_by_role = config_name == f"{infer_role_from_url(config_name)}.ign"
    if not is_served or not is_named_by_role or is_other_cluster:
        return None
    if arguments.is_machine_specific and not is_named_for(entry.location.file, node):
        return None
    replacements = {config_name: f"{get_planned_config_pool(site, node_path)}.ign"}
    static_arguments = [ip_argument for ip_argument in arguments.addressing if ip_argument.address]
    if static_arguments and static_arguments[0].address not in node.addresses:
        network = static_arguments[0].network
        addresses = [address for address in node.addresses if network and is_in_network(address, network)]
        if len(static_arguments) > 1 or not addresses or template is node_path:
            return None
        replacements[static_arguments[0].address] = addresses[0]
    if template is not node_path:
        for ip_argument in arguments.addressing:
            replacements[ip_argument.hostname] = node.fqdn if "." in ip_argument.hostname else node.short_name
    return {old: new for old, new in replacements.items() if old and old != new}
