"""Requests to BMCs and their results. None or an empty string means that the BMC does not report the value."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Optional

from .._http.client import Hop, RequestFailure

ACCEPTED = "accepted"
REFUSED = "refused"
FORBIDDEN = "forbidden"
# The login was skipped because the same account already failed for another host of this BMC.
NOT_REPEATED = "not_repeated"
# Values of `BmcResult.detail` that evidence.json stores and the checks compare. They must never change.
LICENCE_REQUIRED = "it asks for a licence"
PASSWORD_CHANGE_REQUIRED = "it asks for a new password"


@dataclass
class BmcRequest:
    # The host's key in the plan, which is also the key of its credentials.
    key: str
    server: Hop
    is_ipmi: bool = False
    # The path of the Redfish system; empty selects the only system.
    path: str = ""
    # PEM CAs to trust in addition to the public roots. None disables verification.
    authorities: Optional[str] = None


@dataclass
class NetworkPort:
    mac: str
    is_up: Optional[bool] = None


@dataclass
class Disk:
    name: str
    size: int = 0
    model: str = ""
    vendor: str = ""
    serial: str = ""
    wwns: list[str] = field(default_factory=list)
    is_rotational: Optional[bool] = None


@dataclass
class BmcSystem:
    path: str
    uuid: str = ""
    model: str = ""
    health: str = ""
    is_off: bool = False
    # UEFI or Legacy.
    boot_mode: str = ""
    cpus: Optional[int] = None
    sockets: Optional[int] = None
    memory_gib: Optional[float] = None
    ports: Optional[list[NetworkPort]] = None
    disks: Optional[list[Disk]] = None
    has_cd: Optional[bool] = None
    # Why there is no virtual CD.
    cd_detail: str = ""
    # Seconds by which the BMC's clock is ahead of the probing host's.
    clock_offset: Optional[float] = None


@dataclass
class BmcResult:
    question: BmcRequest
    # The BMC responded with valid Redfish or IPMI.
    reached: bool = False
    failure: Optional[RequestFailure] = None
    # ACCEPTED, REFUSED, FORBIDDEN or NOT_REPEATED. Empty if no credentials were sent or the result is unclear.
    login: str = ""
    is_login_sent: bool = False
    detail: str = ""
    system: Optional[BmcSystem] = None
    # The available system paths, if the requested one does not exist.
    systems: Optional[list[str]] = None

    JSON_KEYS = {"failure": "obstacle"}
