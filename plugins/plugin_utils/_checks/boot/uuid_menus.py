"""Detects boot menus whose file name is a machine's UUID. PXELINUX and GRUB request those before any other menu."""

from __future__ import annotations

from ..._site.boot import NodeBootPath
from ..._site.site import Site


def get_uuid_menu_uncertainty(site: Site, node_path: NodeBootPath) -> str:
    """Return why the node may load a menu other than the evaluated one, or an empty string."""
    for fetch in node_path.boot_path.fetches:
        host, file = site.boot.files.get(fetch.url, ("", None))
        if file and file.uuid_menu:
            return f"the loader prefers a menu named for the machine's UUID, such as {host}:{file.uuid_menu}"
    return ""
