"""Parses BMC addresses in the same way as the bare-metal operator."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ...module_utils._addresses import normalize_address, normalize_host


@dataclass(frozen=True)
class BmcDriver:
    has_secure_boot: bool = True
    # A driver with virtual media needs no provisioning network.
    has_virtual_media: bool = False


DRIVERS = {
    **dict.fromkeys(("ipmi", "libvirt", "ibmc", "idrac"), BmcDriver(has_secure_boot=False)),
    **dict.fromkeys(
        ("redfish", "ilo5-redfish", "idrac-redfish", "redfish-uefihttp", "ilo4", "ilo5", "irmc"), BmcDriver()
    ),
    **{f"{kind}-virtualmedia": BmcDriver(has_virtual_media=True) for kind in ("redfish", "ilo4", "ilo5", "idrac")},
}
MASKED_CREDENTIALS = "***@"
_ADDRESS = re.compile(
    r"(?:(?P<driver>[A-Za-z][\w-]*)(?:\+(?P<scheme>https?))?://)?(?:\*\*\*@)?(?P<host>\[[0-9A-Fa-f:.]+\]|[^\s:/]+)"
    r"(?!://)(?::(?P<port>[0-9]{0,5}))?(?P<path>/\S*)?"
)


@dataclass(frozen=True)
class BmcAddress:
    driver: str
    # Empty, http or https.
    scheme: str
    host: str
    # 0 selects the protocol's default port.
    port: int
    path: str

    @property
    def is_redfish(self) -> bool:
        return "redfish" in self.driver or self.driver in ("ilo5-virtualmedia", "idrac-virtualmedia")

    @property
    def system(self) -> str:
        """The ID of the Redfish system in the path; empty if the path names none."""
        return self.path.lower().partition("/systems/")[2].strip("/")

    @property
    def effective_port(self) -> int:
        if self.port:
            return self.port
        if self.driver == "ipmi":
            return 623
        return 80 if self.scheme == "http" else 443

    def conflicts_with(self, other: BmcAddress) -> bool:
        """Return whether `other` certainly is a different machine. A hostname may be an alias of an IP address."""
        if self.host != other.host:
            is_alias = self.host.startswith(f"{other.host}.") or other.host.startswith(f"{self.host}.")
            return bool(normalize_address(self.host)) == bool(normalize_address(other.host)) and not is_alias
        if self.system and other.system and self.system != other.system:
            return True
        is_same_protocol = (self.is_redfish, self.scheme == "http") == (other.is_redfish, other.scheme == "http")
        return is_same_protocol and self.effective_port != other.effective_port


def mask_credentials(text: str) -> str:
    """Mask user:password@ in `text`. If the end of the password is ambiguous, remove the host too."""
    scheme = re.match(r"[\w+-]{1,30}://", text)
    prefix = scheme[0] if scheme else ""
    credentials, separator, remainder = text.removeprefix(prefix).rpartition("@")
    if not separator:
        return text
    return prefix + MASKED_CREDENTIALS + ("" if re.search(r"[/?#\s]", credentials) else remainder)


def parse_bmc_address(text: str) -> BmcAddress | None:
    """Parse `text`, or return None if it is invalid. The driver defaults to ipmi."""
    match = _ADDRESS.fullmatch(text.partition("?")[0])
    host = normalize_host(match["host"]) if match else None
    if not match or not host or int(match["port"] or 0) > 65535:
        return None
    driver = (match["driver"] or "ipmi").lower()
    return BmcAddress(driver, match["scheme"] or "", host, int(match["port"] or 0), match["path"] or "")
