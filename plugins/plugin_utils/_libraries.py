"""The Python libraries that the controller needs besides Ansible."""

from __future__ import annotations

import importlib
import re
import sys
from functools import cache
from importlib import metadata

from ._errors import InputError

# As in requirements.txt.
_REQUIRED_PACKAGES = {
    "dns.message": "dnspython>=2.1",
    "cryptography.x509": "cryptography>=3.3",
}
PACKAGES = {**_REQUIRED_PACKAGES, "pyVmomi": "pyvmomi>=8.0.1", "openstack": "openstacksdk>=1.0"}
# Not in requirements.txt, since pip must compile it.
_ALL_PACKAGES = {**PACKAGES, "gssapi": "gssapi>=1.6"}


def _parse_version(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def _describe_outdated_package(module: str) -> str:
    """Return the name and version of the package of `module` if it is installed but too old, else ""."""
    package, min_version = _ALL_PACKAGES[module].split(">=")
    distribution = next(iter(metadata.distributions(name=package)), None)
    if distribution and _parse_version(distribution.version) < _parse_version(min_version):
        return f"{package} {distribution.version}"
    return ""


@cache
def is_installed(module: str) -> bool:
    """Return whether `module` can be imported, and has at least the required version."""
    try:
        importlib.import_module(module)
    except ImportError:
        return False
    return not _describe_outdated_package(module)


def format_install_command(*modules: str) -> str:
    return " ".join([sys.executable, "-m pip install", *(f"'{_ALL_PACKAGES[module]}'" for module in modules)])


def require_libraries(*modules: str) -> None:
    """Raise InputError unless `modules` are installed. The default is those that every platform needs."""
    missing = [module for module in modules or _REQUIRED_PACKAGES if not is_installed(module)]
    if missing:
        outdated = " and ".join(filter(None, map(_describe_outdated_package, missing)))
        cause = f"has {outdated}, and needs a newer one" if outdated else "lacks a Python library"
        raise InputError(f"The controller {cause}. Install it: {format_install_command(*missing)}")
