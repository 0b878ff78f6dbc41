"""Opens an OpenStack connection. Server and library error texts are discarded: they may contain secrets."""

from __future__ import annotations

import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from ....module_utils._http import trust
from ....module_utils._system.deadline import limit_http_responses
from ..._evidence.openstack import (
    ABSENT,
    BROKEN,
    FORBIDDEN,
    MISCONFIGURED,
    REFUSED,
    UNREACHABLE,
    UNTRUSTED,
    CloudFailure,
)
from ..._plan.openstack import OpenstackCredentials

with suppress(ImportError):  # Callers check _libraries first.
    import openstack
    from keystoneauth1 import exceptions as keystone

# Scales preflight_timeout for each API call.
_TIMEOUT_MULTIPLIER = 4
_MAX_CAUSE_DEPTH = 10
_AUTH_TYPE_BY_KEY = {
    "application_credential_secret": "v3applicationcredential",
    "password": "password",
    "token": "token",
}
_SCOPE_PREFIXES = ("project_", "tenant_", "domain_", "system_scope")


class CloudError(Exception):
    def __init__(self, failure: CloudFailure) -> None:
        super().__init__(failure.detail)
        self.failure = failure


def classify_error(error: BaseException) -> CloudFailure:
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and len(chain) < _MAX_CAUSE_DEPTH:
        chain.append(cause)
    if any(isinstance(exception, keystone.SSLError) for exception in chain):
        if any("CERTIFICATE_VERIFY" in str(exception) for exception in chain):
            return CloudFailure(UNTRUSTED, "its certificate does not verify")
        return CloudFailure(UNREACHABLE, "the TLS handshake failed")
    if any(isinstance(exception, keystone.ConnectionError) for exception in chain):
        return CloudFailure(UNREACHABLE, "the connection failed or timed out")
    for exception in chain:
        if status := getattr(exception, "status_code", 0) or getattr(exception, "http_status", 0):
            return CloudFailure({401: REFUSED, 403: FORBIDDEN}.get(status, BROKEN), f"HTTP {status}")
    if isinstance(error, keystone.EndpointNotFound):
        return CloudFailure(ABSENT, "the service catalog has no endpoint for this region and interface")
    if isinstance(error, keystone.MissingRequiredOptions):
        return CloudFailure(MISCONFIGURED, f"missing: {', '.join(option.dest for option in error.options)}")
    return CloudFailure(BROKEN, type(error).__name__)


def _add_auth_type(settings: dict[str, Any]) -> dict[str, Any]:
    """Return `settings` with a default auth_type, inferred from the keys as the installer does."""
    auth = settings["auth"] if isinstance(settings.get("auth"), dict) else {}
    flat_settings = {**settings, **auth}
    auth_type = next((auth_type for key, auth_type in _AUTH_TYPE_BY_KEY.items() if flat_settings.get(key)), "")
    if not auth_type and settings.get("auth_type", "password") in ("password", "v3password"):
        raise CloudError(CloudFailure(MISCONFIGURED, "missing: password"))
    if auth_type == "v3applicationcredential":  # Keystone rejects an application credential with a scope.
        settings = _remove_scope(settings)
        if auth:
            settings["auth"] = _remove_scope(auth)
    return {"auth_type": auth_type, **settings}


def _remove_scope(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if not key.startswith(_SCOPE_PREFIXES)}


@contextmanager
def open_connection(credentials: OpenstackCredentials, timeout: float) -> Iterator[Any]:
    """Log in with `credentials` and yield the openstacksdk connection. Raises CloudError."""
    limit_http_responses()
    for name in ("keystoneauth", "openstack", "urllib3", "stevedore"):
        logging.getLogger(name).propagate = False
        logging.getLogger(name).addHandler(logging.NullHandler())
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore")
        # Like the installer, use the host's trust store instead of the library's CA bundle.
        ca_file = stack.enter_context(tempfile.NamedTemporaryFile("w", suffix=".pem"))
        certificates = trust.PEM_CERTIFICATE_PATTERN.findall(trust.read_host_trust_store() + credentials.authorities)
        ca_file.write("\n".join(certificates) + "\n")
        ca_file.flush()
        settings = {
            **_add_auth_type(credentials.settings),
            "cacert": ca_file.name,
            "api_timeout": _TIMEOUT_MULTIPLIER * timeout,
            "connect_retries": 0,
        }
        try:
            config = openstack.config.OpenStackConfig(load_yaml_config=False, load_envvars=False)
            region = config.get_one(**settings)
        except keystone.MissingRequiredOptions as error:
            raise CloudError(classify_error(error)) from None
        except Exception as error:  # openstacksdk raises many exception types for invalid settings.
            detail = f"openstacksdk rejects the settings ({type(error).__name__})"
            raise CloudError(CloudFailure(MISCONFIGURED, detail)) from None
        connection = stack.enter_context(openstack.connection.Connection(config=region))
        try:
            connection.session.get_token()
        except Exception as error:
            raise CloudError(classify_error(error)) from None
        yield connection
