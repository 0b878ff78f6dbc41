"""The check of the kernel, initramfs and rootfs in each node's boot entry."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from ....module_utils._addresses import remove_duplicates
from ....module_utils._boot import urls
from ....module_utils._boot.images import ARCHIVE, COMPRESSED, UNKNOWN
from ....module_utils._boot.model import DISK_IMAGE, INITRAMFS, KERNEL, ROOTFS, SERVED, BootEntry, BootImage
from ....module_utils._parsing.source import SourceLocation
from ..._plan import versions
from ..._site.boot import NodeBootPath
from ..._site.site import Site
from ..check import check
from ..finding import FAIL, WARN, Causes, Finding, format_list, make_pass_finding
from .common import (
    evaluate_boot_paths,
    is_network_boot_enabled,
    make_unreached_stage_skip,
    report_closed_ports,
    report_fetch_failure,
    require_boot_servers,
)

# The acceptable content types, by the purpose for which an image is loaded.
_CONTENT_TYPES_BY_PURPOSE = {
    KERNEL: (KERNEL,),
    INITRAMFS: (INITRAMFS, ARCHIVE, COMPRESSED, ROOTFS),
    ROOTFS: (ROOTFS, ARCHIVE),
    DISK_IMAGE: (COMPRESSED, UNKNOWN),
}
_IMAGE_LABELS = {DISK_IMAGE: "a disk image", KERNEL: "a kernel", INITRAMFS: "an initramfs", ROOTFS: "a rootfs"}
_BUILD_IN_FILE_NAME = re.compile(r"(?:rhcos|scos|fedora-coreos|fcos)-(\d+(?:\.\d+)+(?:-\d+)?)")
_USE_ONE_BUILD = (
    "Take all three from one build: 'openshift-install coreos print-stream-json' lists the release's images."
)


@check(
    "boot.files",
    title="The kernel, initramfs and rootfs are served, and are from one build",
    reason="Reads a few KiB of each image. Fails if one is not served, is truncated or has the wrong content type, or "
    "if they are from different builds or for another architecture than the node's. The build is read from inside the "
    "image if the server supports range requests, and otherwise from the file name. Warns if the build does not "
    "belong to the release.",
    remedy=_USE_ONE_BUILD,
    requirements=(require_boot_servers,),
    applies=is_network_boot_enabled,
    live=True,
)
def check_files(site: Site, causes: Causes) -> Iterator[Finding]:
    def evaluate_path(node_path: NodeBootPath) -> Iterator[Finding]:
        entry = node_path.boot_path.entry
        if not entry or not entry.is_coreos:
            yield make_unreached_stage_skip(site, node_path)
            return
        faults = list(report_closed_ports(site, causes, node_path, (image.fetch for image in entry.images)))
        for image in entry.images:
            description = f"the {image.purpose} cannot be fetched"
            faults += report_fetch_failure(site, causes, node_path, image.fetch, description)
            if image.fetch.outcome == SERVED:
                faults += _check_content(site, node_path, image)
        yield from faults or [_check_initramfs(site, entry) or _compare_builds(site, entry)]

    return evaluate_boot_paths(site, evaluate_path)


def _check_content(site: Site, node_path: NodeBootPath, image: BootImage) -> Iterator[Finding]:
    location = site.boot.format_location(SourceLocation(image.fetch.url))
    name = urls.get_file_name(image.fetch.url)
    expected_architecture = site.boot.get_architecture(node_path.node)
    name_match = re.search("x86_64|aarch64|ppc64le|s390x", name)
    architecture = image.architecture or (name_match[0] if name_match else expected_architecture)
    if image.content not in _CONTENT_TYPES_BY_PURPOSE[image.purpose]:
        content = _IMAGE_LABELS.get(image.content, image.content)
        yield Finding(
            FAIL,
            location,
            f"the {image.purpose} {name} is {content}.",
            expected=_IMAGE_LABELS[image.purpose],
            observed=content,
            remedy=f"Correct the path of the {image.purpose}, or download it again.",
        )
    elif 0 < image.size < image.declared_size:
        yield Finding(
            FAIL,
            location,
            f"{name} is truncated.",
            expected=f"at least {image.declared_size} bytes",
            observed=f"{image.size} bytes",
            remedy="Check the free disk space, and download it again.",
        )
    elif architecture != expected_architecture:
        remedy = f"Use the images for {expected_architecture}, or set architecture in install-config."
        yield Finding(FAIL, location, f"{name} is for {architecture}.", expected_architecture, architecture, remedy)


def _check_initramfs(site: Site, entry: BootEntry) -> Finding | None:
    if any(image.purpose == INITRAMFS and image.content != ROOTFS for image in entry.images):
        return None
    location = site.boot.format_location(entry.location)
    observed = format_list(
        f"{urls.get_file_name(image.fetch.url)}, a rootfs" for image in entry.images[1:2] if image.purpose == INITRAMFS
    )
    return Finding(
        FAIL, location, "the entry loads no initramfs.", "the live initramfs", observed, f"Correct {location}."
    )


def _compare_builds(site: Site, entry: BootEntry) -> Finding:
    location = site.boot.format_location(entry.location)
    file_names = {
        image.fetch.url: urls.get_file_name(image.fetch.url) for image in entry.images if image.purpose != DISK_IMAGE
    }
    embedded_builds = {
        file_names[image.fetch.url]: image.version
        for image in entry.images
        if image.version and image.content != KERNEL
    }
    named_builds = {name: match[1] for name in file_names.values() if (match := _BUILD_IN_FILE_NAME.search(name))}
    if len(set(embedded_builds.values())) > 1:
        return _make_mixed_builds_finding(FAIL, location, embedded_builds)

    # The mirror publishes one build under several names, so files with equal embedded builds count as one name.
    redundant_names = list(embedded_builds)[1:]
    if len({build for name, build in named_builds.items() if name not in redundant_names}) > 1:
        releases = {_parse_minor_version(build) or build for build in named_builds.values()}
        is_certain = len(releases) > 1 or len(embedded_builds) < 2
        return _make_mixed_builds_finding(FAIL if is_certain else WARN, location, named_builds)

    builds = list((embedded_builds or named_builds).values())
    minors = remove_duplicates(filter(None, map(_parse_minor_version, builds)))
    kernel = entry.images[0]
    kernel_ranges = [minor_range for tag, minor_range in versions.RHEL_KERNELS.items() if f".{tag}." in kernel.version]
    if embedded_builds and any(minor not in minor_range for minor_range in kernel_ranges for minor in minors):
        kernel_name = file_names[kernel.fetch.url]
        return _make_mixed_builds_finding(FAIL, location, {kernel_name: kernel.version, **embedded_builds})

    all_versions = list(filter(None, [*embedded_builds.values(), *named_builds.values(), kernel.version]))
    if _is_from_other_release(site, minors, all_versions, kernel_ranges):
        return Finding(
            WARN,
            location,
            f"the images are not those of {site.config.release}, and may not accept its Ignition config.",
            expected=f"the build of {site.config.release}",
            observed=format_list(all_versions),
            remedy=_USE_ONE_BUILD,
        )
    if builds:
        return make_pass_finding(
            site.plan.domain, f"the images are served, and are of the build {format_list(builds)}."
        )
    summary = "the images are served, and have the correct content types; their build could not be identified."
    uncertainty = f"The builds of the images were not compared. {_USE_ONE_BUILD}"
    return replace(make_pass_finding(site.plan.domain, summary), uncertainty=uncertainty)


def _parse_minor_version(build: str) -> int:
    """Return 16 for both 4.16.3 and 416.94.202405291527-0, and 0 for other version schemes."""
    match = re.match(r"4\.(\d\d?)\.|4(\d\d)\.\d+\.\d{8}|4(\d)\.8\d\.\d{12}", build)
    return int(next(filter(None, match.groups()))) if match else 0


def _is_from_other_release(site: Site, minors: list[int], builds: list[str], kernel_ranges: list[range]) -> bool:
    config = site.config
    if config.version_assumed or config.is_unknown_release:
        return False
    if any(minor != config.minor for minor in minors):
        return True
    if any(config.minor not in minor_range for minor_range in kernel_ranges):
        return True
    is_fedora = any(re.search(r"^\d\d\.20\d{6}\.\d+\.\d|\.fc\d+\.", build) for build in builds)
    return is_fedora and not site.registries.is_okd


def _make_mixed_builds_finding(status: str, location: str, builds: dict[str, str]) -> Finding:
    observed = "; ".join(f"{name}: {build}" for name, build in builds.items())
    return Finding(status, location, "the images are of different builds.", "one build", observed, _USE_ONE_BUILD)
