"""Selects a node's entry from its boot menu, and fetches the files that the entry references."""

from __future__ import annotations

import re

from .._parsing.source import SourceLocation
from . import arguments, configs, images, urls
from .fetching import FetchRequest, NodeResolver
from .menus import MAX_FILES, BootContext, Menu, MenuChoice
from .model import (
    DISK_IMAGE,
    INITRAMFS,
    KERNEL,
    MENU,
    ROOTFS,
    BootEntry,
    BootImage,
    BootMachine,
    BootStop,
    BootStopError,
)

_COREOS_KERNEL_NAME = re.compile(r"rhcos|coreos|scos|fcos|agent\.|node\.\w+-vmlinuz", re.I)


def get_config_pool(role: str) -> str:
    """Return the machine config pool whose Ignition config a node with `role` needs."""
    return role if role in ("", "bootstrap", "master", "arbiter") else "worker"


def infer_role_from_url(url: str) -> str:
    """Return the role in the file name of `url`, or an empty string if there is none or more than one."""
    roles = re.findall(r"bootstrap|master|worker|arbiter", urls.get_file_name(url).lower())
    return roles[0] if len(set(roles)) == 1 else ""


def select_entry(boot: BootContext, menu: Menu, machine: BootMachine) -> BootEntry:
    """Return the default entry of `menu`, unless a manually selectable entry matches `machine` better."""
    default = menu.default
    selectable = [choice for choice in menu.choices if not choice.stop and _is_coreos(choice)][:MAX_FILES]
    candidates = [(default, _build_entry(boot, default))] if default and not default.stop else []
    if not candidates or not all(_compute_match_score(candidates[0][1], machine)[:3]):
        candidates += [(choice, _build_entry(boot, choice)) for choice in selectable]
    matching = [(choice, entry) for choice, entry in candidates if _compute_match_score(entry, machine)[0]]
    if not matching:
        unsupported = [choice.stop for choice in menu.choices if choice.stop and not choice.stop.is_certain]
        if default and default.stop:
            raise BootStopError(default.stop)
        if unsupported and not (default and _is_coreos(default)):
            raise BootStopError(unsupported[0])
    if not candidates:
        location = menu.choices[0].location if menu.choices else SourceLocation()
        raise BootStopError(BootStop(MENU, "the menu has no timeout and no entry that boots CoreOS", location=location))
    choice, entry = max(
        matching, key=lambda candidate: _compute_match_score(candidate[1], machine), default=candidates[0]
    )
    if default is None:
        boot.boot_path.manual_selection_reason = "the menu has no timeout"
    elif choice != default:
        default_label = default.label or "another entry"
        boot.boot_path.manual_selection_reason = f"after the menu's timeout, {default_label} boots"
    if _is_coreos(choice):
        entry.images = _fetch_images(boot, choice, entry)
    return entry


def _is_coreos(choice: MenuChoice) -> bool:
    return bool(arguments.parse_arguments(choice.arguments).names or _COREOS_KERNEL_NAME.search(choice.kernel))


def _compute_match_score(entry: BootEntry, machine: BootMachine) -> tuple[bool, ...]:
    """Return a sort key for how well `entry` matches `machine`.

    Its elements are: the role matches, the address matches, the cluster matches, a role is known, the label matches.
    """
    role = entry.role or next((infer_role_from_url(config.fetch.url) for config in entry.configs), "")
    ip_arguments = entry.arguments.addressing if entry.arguments else []
    static_addresses = [argument.address for argument in ip_arguments if argument.address]
    clusters = [config.ignition.cluster for config in entry.configs if config.ignition and config.ignition.cluster]
    return (
        entry.is_coreos and (not role or not machine.role or get_config_pool(role) == get_config_pool(machine.role)),
        not static_addresses or not machine.addresses or bool(set(static_addresses) & set(machine.addresses)),
        all(cluster.endswith(f".{machine.domain}") for cluster in clusters),
        bool(role),
        bool(machine.name) and machine.name in entry.label,
    )


def _get_initramfs_resolver(boot: BootContext, entry: BootEntry) -> NodeResolver:
    """Return the resolver that applies once the kernel runs. Another check reports a static ip= without nameserver=."""
    kernel_arguments = entry.arguments
    dhcp_resolver = boot.lease.resolver
    if kernel_arguments and kernel_arguments.is_static and kernel_arguments.resolvers:
        return NodeResolver(tuple(kernel_arguments.resolvers))
    return NodeResolver(
        (*(kernel_arguments.resolvers if kernel_arguments else ()), *dhcp_resolver.servers), dhcp_resolver.search
    )


def _build_entry(boot: BootContext, choice: MenuChoice) -> BootEntry:
    entry = BootEntry(
        choice.label, choice.location, arguments.parse_arguments(choice.arguments) if choice.kernel else None
    )
    values = dict(arguments.split_arguments(choice.arguments))
    url = values.get(arguments.IGNITION_URL, "skip")
    url = values.get(arguments.LIVE_CONFIG_URL, "") if url == "skip" else url
    if url:
        entry.configs = configs.fetch_config_chain(boot.fetcher, url, _get_initramfs_resolver(boot, entry))
    return entry


def _fetch_images(boot: BootContext, choice: MenuChoice, entry: BootEntry) -> list[BootImage]:
    loader_resolver = boot.lease.resolver
    follows_redirects = boot.follows_redirects
    loader_images = [_fetch_image(boot, KERNEL, choice.kernel, loader_resolver, follows_redirects)]
    loader_images += [
        _fetch_image(boot, INITRAMFS, url, loader_resolver, follows_redirects) for url in choice.initrds[:8]
    ]
    values = dict(arguments.split_arguments(choice.arguments))
    initramfs_urls = {ROOTFS: values.get(arguments.ROOTFS_URL), DISK_IMAGE: values.get(arguments.IMAGE_URL)}
    return [
        *loader_images,
        *(
            _fetch_image(boot, purpose, url, _get_initramfs_resolver(boot, entry), True)
            for purpose, url in initramfs_urls.items()
            if url
        ),
    ]


def _fetch_image(
    boot: BootContext, purpose: str, url: str, resolver: NodeResolver, follows_redirects: bool
) -> BootImage:
    def fetch_and_describe() -> BootImage:
        response = boot.fetcher.fetch(FetchRequest(url, images.HEAD_BYTES, 0, follows_redirects), resolver)
        return images.describe_image(purpose, response, read_range)

    def read_range(start: int, size: int) -> bytes:
        response = boot.fetcher.fetch(FetchRequest(url, size, start, follows_redirects), resolver)
        return response.data if response.is_range else b""

    return boot.fetcher.compute_once(("image", purpose, url, resolver, follows_redirects), fetch_and_describe)
