"""The check areas and their modules in run order: a check runs after the checks that it depends on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable

from .._plan import steps
from .._plan.model import Plan
from .._site.boot import may_boot_from_network

INSTALLER = "Whoever runs the installer"
DNS_TEAM = "DNS administrators"
DHCP_TEAM = "DHCP administrators"
BALANCER_TEAM = "Load balancer administrators"
NETWORK_TEAM = "Network team"
CLOUD_TEAM = "OpenStack and OVN operators"


@dataclass(frozen=True)
class Area:
    responsible_team: str
    # With several steps, Finding.ports selects among them. A finding without ports belongs to all.
    steps: tuple[str, ...]
    module_names: tuple[str, ...]
    applies: Callable[[Plan], bool] = lambda plan: True
    # The summary and remedy of the skip for a check that is selected by ID although the area does not apply.
    explicit_selection_skip: tuple[str, str] | None = None
    # Whether the plan is complete enough to run the area's checks.
    can_run: Callable[[Plan], bool] = lambda plan: plan.has_site_checks


def _make_platform_predicate(platform: str) -> Callable[[Plan], bool]:
    return lambda plan: plan.platform == platform


# Each key is also the name of the area's package.
AREAS = {
    "config": Area(
        INSTALLER,
        (steps.CONFIG,),
        (
            *("syntax", "deprecated", "cluster", "capabilities", "networks", "stack", "credentials", "outbound"),
            *("hosts", "baremetal", "sources", "host_network", "host_routes"),
        ),
        can_run=lambda plan: not plan.inputs.config.parse_error,
    ),
    "assets": Area(
        INSTALLER, (steps.CONFIG,), ("install_directory", "release", "manifests"), can_run=lambda plan: True
    ),
    "dns": Area(DNS_TEAM, (steps.NAMES,), ("zones", "resolvers", "names", "consistency", "nodes", "wildcards")),
    "lb": Area(BALANCER_TEAM, steps.PORT_STEPS, ("host", "listeners", "mode", "pools", "probes", "reachable")),
    "dhcp": Area(DHCP_TEAM, (steps.ADDRESS,), ("offers", "settings", "addresses")),
    "net": Area(NETWORK_TEAM, (steps.NETWORK,), ("paths", "addresses")),
    "boot": Area(
        "Boot server administrators",
        (steps.BOOT,),
        ("offer", "menu", "files", "arguments", "ignition"),
        may_boot_from_network,
    ),
    "proxy": Area(NETWORK_TEAM, (steps.IMAGES,), ("proxy",)),
    "registry": Area("Registry administrators", (steps.IMAGES,), ("access", "payload")),
    "time": Area(NETWORK_TEAM, (steps.TIME,), ("clocks",)),
    "host": Area("Storage administrators", (steps.MACHINE,), ("disk",)),
    "bmc": Area("Server administrators", (steps.MACHINE,), ("access", "machines"), lambda plan: bool(plan.bmcs)),
    "vsphere": Area(
        "vSphere administrators",
        (steps.PLATFORM,),
        ("names", "access", "objects", "privileges", "machines"),
        _make_platform_predicate("vsphere"),
    ),
    "ovirt": Area(INSTALLER, (steps.PLATFORM,), ("engine",), _make_platform_predicate("ovirt")),
    "openstack": Area(
        CLOUD_TEAM,
        (steps.PLATFORM,),
        ("access", "capacity", "networks", "groups"),
        _make_platform_predicate("openstack"),
    ),
    "ovn": Area(CLOUD_TEAM, (steps.PLATFORM,), ("records",), can_run=lambda plan: True),
    "rehearsal": Area(
        BALANCER_TEAM,
        steps.PORT_STEPS,
        ("outcome",),
        lambda plan: plan.rehearse,
        ("The rehearsal is not enabled.", "Set preflight_rehearse=true."),
    ),
    "cluster": Area(
        INSTALLER,
        (steps.API,),
        ("access", "objects"),
        lambda plan: plan.phase != "before",
        ("With preflight_phase=before, no cluster exists yet.", "Set preflight_phase to bootstrap or installed."),
    ),
}


def get_area(check_id: str) -> Area:
    return AREAS[check_id.partition(".")[0]]
