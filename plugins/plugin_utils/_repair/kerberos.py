"""Negotiates a GSS-TSIG key with a DNS server (RFC 3645)."""

from __future__ import annotations

import os
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Callable

from ...module_utils._editing.workspace import UnsafeEditError
from ...module_utils._parsing.source import SourceLocation

with suppress(ImportError):  # Callers use require_libraries first.
    import dns.message
    import dns.name
    import dns.rdataclass
    import dns.rdatatype
    import dns.rdtypes.ANY.TKEY
    import dns.tsig

_GSS_API_NEGOTIATION = 3
_KEY_SECONDS = 3600
_MAX_ROUNDS = 5


@dataclass
class KerberosCredentials:
    principal: str
    keytab: str = ""
    password: str = field(default="", repr=False)


def negotiate_key(credentials: KerberosCredentials, server_name: str, exchange: Callable[[Any], Any]) -> dns.tsig.Key:
    """Return a key for `server_name`, using `exchange` to send each TKEY query. Raises UnsafeEditError.

    The password is tried once, and no ticket is stored.
    """
    import gssapi

    try:
        user = gssapi.Name(credentials.principal, gssapi.NameType.kerberos_principal)
        if credentials.keytab:
            if not os.access(credentials.keytab, os.R_OK):
                raise UnsafeEditError(SourceLocation(credentials.keytab), "the keytab cannot be read")
            store = {"client_keytab": credentials.keytab, "ccache": f"MEMORY:{uuid.uuid4()}"}
            gss_credentials = gssapi.Credentials(name=user, usage="initiate", store=store)
        else:
            gss_credentials = gssapi.raw.acquire_cred_with_password(
                user, credentials.password.encode(), usage="initiate"
            ).creds
        realm = "".join(credentials.principal.partition("@")[1:])
        service = gssapi.Name(f"DNS/{server_name}{realm}", gssapi.NameType.kerberos_principal)
        context = gssapi.SecurityContext(name=service, creds=gss_credentials, usage="initiate")
        key = dns.tsig.Key(f"{uuid.uuid4()}.", context, dns.tsig.GSS_TSIG)
        token = context.step()
        for _ in range(_MAX_ROUNDS):
            if context.complete:
                return key
            reply = exchange(_build_tkey_query(key, token))
            records = [record for rrset in reply.answer if rrset.rdtype == dns.rdatatype.TKEY for record in rrset]
            if not records or records[0].error:
                break
            # dnspython has already advanced the context if the reply was signed.
            token = None if context.complete else context.step(records[0].key)
    except gssapi.exceptions.GSSError as error:
        cause = str(error).rpartition("): ")[2]
        raise UnsafeEditError(
            SourceLocation(), f"Kerberos gives {credentials.principal} no ticket for DNS/{server_name}: {cause}"
        ) from None
    raise UnsafeEditError(
        SourceLocation(), f"{server_name} did not complete the TKEY negotiation; it may not support GSS-TSIG"
    )


def _build_tkey_query(key: dns.tsig.Key, token: bytes | None) -> dns.message.Message:
    record_type = dns.rdatatype.TKEY
    record_class = dns.rdataclass.ANY
    now = int(time.time())
    query = dns.message.make_query(key.name, record_type, record_class, flags=0)
    record = dns.rdtypes.ANY.TKEY.TKEY(  # type: ignore[no-untyped-call]
        record_class, record_type, dns.tsig.GSS_TSIG, now, now + _KEY_SECONDS, _GSS_API_NEGOTIATION, 0, token
    )
    query.find_rrset(query.additional, key.name, record_class, record_type, create=True).add(record)
    query.keyring = dns.tsig.GSSTSigAdapter({key.name: key})  # type: ignore[no-untyped-call]
    return query
