"""The kinds of repair: the one table from which they are ordered, guarded, previewed and dispatched."""

from __future__ import annotations

from dataclasses import dataclass

from ...module_utils._daemons import reader


@dataclass(frozen=True)
class RepairKind:
    # The public role that makes the same edits. The report names a change by it.
    role: str
    # The module or action of this collection that commits the edits.
    plugin: str
    # For a daemon's files: its kind in `_daemons.reader`, and the prefix of its preflight_* reload variables.
    daemon_kind: str = ""
    variable_prefix: str = ""
    # Options that the plugin takes with a leading underscore.
    private_options: tuple[str, ...] = ()
    # Whether the plugin takes `partial`, and so continues after a refused edit.
    supports_partial: bool = True
    # False for the plan's own files, to which conflicts on the site do not apply.
    is_shared: bool = True


_DAEMON_PLUGIN = "__private.daemon_config"

RECOVERY = RepairKind("recover", "__private.recover", supports_partial=False)
INSTALL_CONFIG = RepairKind("fix_install_config", "install_config", is_shared=False)
DNS = RepairKind("fix_dns", _DAEMON_PLUGIN, reader.DNS, "dns")
DHCP = RepairKind("fix_dhcp", _DAEMON_PLUGIN, reader.DHCP, "dhcp")
FIREWALL = RepairKind("fix_firewall", "firewall_config")
BALANCER = RepairKind("fix_haproxy", _DAEMON_PLUGIN, reader.BALANCER, "haproxy")
BOOT = RepairKind("fix_boot", "__private.boot_files")
VSPHERE = RepairKind(
    "fix_vsphere", "vsphere_config", private_options=("jobs", "install_config"), supports_partial=False
)
OPENSTACK = RepairKind(
    "fix_openstack", "openstack_config", private_options=("folder", "authorities"), supports_partial=False
)
OVN = RepairKind("fix_ovn", "__private.ovn_dns", supports_partial=False)

# In the order of repair: a balancer needs its members' names to resolve, and SELinux's permission to bind.
REPAIR_KINDS = (RECOVERY, INSTALL_CONFIG, DNS, DHCP, FIREWALL, BALANCER, BOOT, VSPHERE, OPENSTACK, OVN)
DAEMON_REPAIR_KINDS = tuple(kind for kind in REPAIR_KINDS if kind.daemon_kind)
