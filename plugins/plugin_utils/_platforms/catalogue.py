"""The platform drivers, by their key in install-config."""

from __future__ import annotations

from .._plan.model import Plan
from .openstack.platform import OpenstackDriver
from .ovirt.platform import OvirtDriver
from .platform import PlatformDriver
from .vsphere.platform import VsphereDriver

_PLATFORMS = {"openstack": OpenstackDriver(), "ovirt": OvirtDriver(), "vsphere": VsphereDriver()}


def get_platform_driver(plan: Plan) -> PlatformDriver:
    return _PLATFORMS.get(plan.platform) or PlatformDriver()
