"""Traces one machine's boot against in-memory files."""

from ansible_collections.groundcrew.openshift.plugins.module_utils._boot import fetching, tracing, urls
from ansible_collections.groundcrew.openshift.plugins.module_utils._boot.firmware import BootLease
from ansible_collections.groundcrew.openshift.plugins.module_utils._boot.model import BootMachine, FetchResult
from ansible_collections.groundcrew.openshift.plugins.module_utils._dhcp.packets import BootOptions
from ansible_collections.groundcrew.openshift.plugins.module_utils._models.dhcp import DhcpSettings, Offer

MACHINE = BootMachine("52:54:00:00:00:11", role="master", name="master-0", addresses=["192.0.2.11"], domain="lab.test")
# The firmware, boot file and menu path of each loader.
LOADER_SETUPS = {
    "pxelinux": ("BIOS", "pxelinux.0", "pxelinux.cfg/default"),
    "grub": ("UEFI", "grubx64.efi", "grub.cfg"),
    "ipxe": ("BIOS", "http://192.0.2.2/boot.ipxe", "boot.ipxe"),
}
PROGRAMS = {"pxelinux.0": b"PXELINUX 6.04 lwIP", "grubx64.efi": b"MZ"}
PROGRAMS |= {f"{name}.c32": b"\x7fELF" for name in ("ldlinux", "menu", "vesamenu", "libutil", "libcom32")}


class InMemoryFetcher(fetching.Fetcher):
    def __init__(self, files):
        super().__init__(1)
        self.files = {
            name: content.encode() if isinstance(content, str) else content for name, content in files.items()
        }

    def _resolve_name(self, name, resolver):
        return "192.0.2.2"

    def _fetch_tftp(self, request, url, address):
        data = self.files.get(url.path.strip("/").partition("?")[0])
        if data is None:
            return fetching.FetchResponse(FetchResult("", "missing", "not found"))
        is_complete = len(data) <= request.max_bytes
        return fetching.FetchResponse(
            FetchResult("", "served"), data[: request.max_bytes], len(data), is_complete, url=request.url
        )

    _fetch_http = _fetch_tftp


def trace_menu(loader, menu, machine=MACHINE, **extra_files):
    firmware, boot_file, path = LOADER_SETUPS[loader]
    offer = Offer(
        "192.0.2.2", "192.0.2.11", "192.0.2.0/24", DhcpSettings(routers=["192.0.2.1"], resolvers=["192.0.2.2"])
    )
    lease = BootLease(machine.mac, offer, offer.server, BootOptions(boot_file, offer.server))
    files = InMemoryFetcher({**PROGRAMS, path: menu, **extra_files})
    running_loaders = ["iPXE"] if loader == "ipxe" else []
    return tracing._trace_boot_path(files, machine, firmware, lease, {}, running_loaders)


def summarize_boot_path(boot_path):
    """Return the names of the kernel and Ignition file that `boot_path` loads, or the line at which it stops."""
    if boot_path.stop:
        return f"{'stops' if boot_path.stop.is_certain else 'skips'} at {boot_path.stop.location.line}"
    resources = (*boot_path.entry.images[:1], *boot_path.entry.configs[:1])
    summary = " ".join(urls.get_file_name(resource.fetch.url) for resource in resources) or "no CoreOS"
    return f"{summary} selected manually" if boot_path.manual_selection_reason else summary
