"""Opens a vCenter session over verified TLS, and always logs out. Error texts from the server are discarded."""

from __future__ import annotations

import http.client
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any
from xml.parsers.expat import ExpatError

from ....module_utils._addresses import format_endpoint
from ....module_utils._http import trust
from ....module_utils._system.deadline import limit_http_responses
from ..._evidence.vsphere import (
    ABORTED,
    LOGIN_REFUSED,
    NO_ACCESS,
    NOT_VCENTER,
    TIMED_OUT,
    UNREACHABLE,
    VerifiedEndpoint,
    parse_version_numbers,
)
from ..._plan.vsphere import VcenterCredentials

with suppress(ImportError):  # Callers check _libraries first.
    from pyVmomi import SoapStubAdapter, VmomiSupport, vim, vmodl

# Scales the timeout after vCenter's first response, because single sign-on and large inventories are slow.
TIMEOUT_MULTIPLIER = 10
# The API version of vSphere 6.5, used for version negotiation.
_MIN_API_VERSION = "vim.version.version11"


def get_api_error_types(*extra_types: type[Exception]) -> tuple[type[Exception], ...]:
    return (
        OSError,
        http.client.HTTPException,
        ExpatError,
        vmodl.MethodFault,
        LookupError,
        TypeError,
        ValueError,
        *extra_types,
    )


class SessionError(Exception):
    def __init__(self, state: str, detail: str = "") -> None:
        super().__init__(detail)
        self.state = state
        self.detail = detail


def describe_error(error: Exception) -> str:
    if isinstance(error, vmodl.MethodFault):
        return f"the fault {VmomiSupport.GetWsdlName(type(error))}"
    if isinstance(error, socket.timeout):
        return "the request timed out"
    if isinstance(error, ssl.SSLCertVerificationError):
        return "its certificate does not verify"
    if isinstance(error, OSError):
        return str(error.strerror or "the server closed the connection")
    return "an unexpected response"


@dataclass
class VcenterTransport:
    endpoint: VerifiedEndpoint
    address: str
    context: ssl.SSLContext
    timeout: float

    def create_https_connection(self) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection(
            self.address, self.endpoint.port, timeout=TIMEOUT_MULTIPLIER * self.timeout, context=self.context
        )

    def create_stub(self, version: str, seconds: float) -> Any:
        url = f"https://{format_endpoint(self.address, self.endpoint.port)}/sdk"
        return SoapStubAdapter(url=url, version=version, sslContext=self.context, httpConnectionTimeout=seconds)


@dataclass
class VcenterSession:
    transport: VcenterTransport
    stub: Any
    content: Any
    user: str
    key: str


def _select_transport(endpoint: VerifiedEndpoint, timeout: float) -> VcenterTransport:
    """Return a transport to the first address of `endpoint` that accepts a TCP connection."""
    if endpoint.certificate:
        trusted_pem = trust.format_pem([endpoint.certificate])
    else:
        trusted_pem = trust.read_host_trust_store() + trust.format_pem(endpoint.authorities)
    context = trust.create_verifying_context(trusted_pem)
    # The installer host has already verified the name of a pinned certificate.
    context.check_hostname = not endpoint.certificate
    first_error = ""
    for address in endpoint.addresses or [endpoint.host]:
        try:
            socket.create_connection((address, endpoint.port), timeout / max(len(endpoint.addresses), 1)).close()
        except OSError as error:
            first_error = first_error or describe_error(error)
        else:
            return VcenterTransport(endpoint, address, context, timeout)
    raise SessionError(UNREACHABLE, first_error)


def _negotiate_version(transport: VcenterTransport) -> str:
    """Return the newest API version that both pyvmomi and the server support."""
    stub = transport.create_stub(_MIN_API_VERSION, transport.timeout)
    try:
        about = vim.ServiceInstance("ServiceInstance", stub).RetrieveContent().about
    except socket.timeout as error:
        raise SessionError(TIMED_OUT, describe_error(error)) from None
    except ssl.SSLError as error:
        raise SessionError(UNREACHABLE, describe_error(error)) from None
    except Exception as error:  # pyvmomi raises many exception types for a response that is not SOAP.
        raise SessionError(NOT_VCENTER, describe_error(error)) from None
    finally:
        stub.DropConnections()
    if about.apiType != "VirtualCenter":
        raise SessionError(NOT_VCENTER, "it is an ESXi host")
    numbers_by_name = {
        name: parse_version_numbers(VmomiSupport.versionIdMap[name])
        for name in VmomiSupport.GetServiceVersions("vim25")
    }
    server_numbers = parse_version_numbers(about.apiVersion)
    supported = [name for name, numbers in numbers_by_name.items() if [6] <= numbers <= server_numbers]
    return str(max(supported, key=numbers_by_name.__getitem__, default=_MIN_API_VERSION))


@contextmanager
def open_session(
    endpoint: VerifiedEndpoint, credentials: VcenterCredentials, timeout: float
) -> Iterator[VcenterSession]:
    """Log in to `endpoint` and yield the session. Raises SessionError, also for API errors in the with block."""
    limit_http_responses()
    transport = _select_transport(endpoint, timeout)
    version = _negotiate_version(transport)
    stub = transport.create_stub(version, TIMEOUT_MULTIPLIER * timeout)
    user_session = None
    try:
        content = vim.ServiceInstance("ServiceInstance", stub).RetrieveContent()
        user_session = content.sessionManager.Login(credentials.user, credentials.password)
        yield VcenterSession(transport, stub, content, user_session.userName, user_session.key)
    except vim.fault.InvalidLogin:
        raise SessionError(LOGIN_REFUSED, "wrong user name or password") from None
    except get_api_error_types() as error:
        is_login_denied = user_session is None and isinstance(error, vim.fault.NoPermission)
        raise SessionError(NO_ACCESS if is_login_denied else ABORTED, describe_error(error)) from None
    finally:
        stub.DropConnections()
        if user_session:
            # Use the short timeout, because vCenter may be unresponsive.
            _log_out(transport.create_stub(version, timeout), stub.cookie, content.sessionManager._moId)


def _log_out(stub: Any, cookie: str, manager_id: str) -> None:
    stub.cookie = cookie
    with suppress(*get_api_error_types()):
        vim.SessionManager(manager_id, stub).Logout()
    stub.DropConnections()
