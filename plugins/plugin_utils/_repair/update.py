"""Sets records by RFC 2136, signed with TSIG or GSS-TSIG."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from ...module_utils._addresses import normalize_address, normalize_name, split_endpoint
from ...module_utils._dns.desired import DesiredRecord
from ...module_utils._editing import backups
from ...module_utils._editing.backups import Change
from ...module_utils._editing.result import EditAbortedError, EditOptions, EditResult
from ...module_utils._editing.workspace import UnsafeEditError
from ...module_utils._module import BadArgumentError
from ...module_utils._parsing.source import SourceLocation
from ...module_utils._system.network import resolve_names
from . import kerberos

with suppress(ImportError):  # Callers use require_libraries first.
    import dns.exception
    import dns.flags
    import dns.message
    import dns.query
    import dns.rcode
    import dns.rdatatype
    import dns.tsig
    import dns.update

_TIMEOUT_SECONDS = 10
# A wildcard hides missing records, so removing one can require a second update.
_MAX_ROUNDS = 2


@dataclass(frozen=True)
class _RecordChange:
    zone: str
    add: bool
    name: str
    ttl: int
    type: str
    value: str

    def __str__(self) -> str:
        return f"{'+' if self.add else '-'}{self.name}. {self.ttl} IN {self.type} {self.value}\n"


def build_tsig_key(name: str, secret: str, algorithm: str) -> dns.tsig.Key:
    try:
        key = dns.tsig.Key(name, secret, algorithm.replace("hmac-md5", "hmac-md5.sig-alg.reg.int"))
        test_query = dns.message.make_query(".", "SOA")
        test_query.use_tsig(key)
        test_query.to_wire()
    except (ValueError, KeyError, NotImplementedError, dns.exception.DNSException):
        raise BadArgumentError("The TSIG key needs a valid name, a known algorithm and a secret in base64.") from None
    return key


class DnsUpdater:
    def __init__(self, server: str, credentials: dns.tsig.Key | kerberos.KerberosCredentials, ttl: int) -> None:
        self.server = server
        self.credentials = credentials
        self.ttl = ttl
        self.host, self.port = split_endpoint(server, 53)
        self._primaries: dict[str, str] = {}

    @cached_property
    def _address(self) -> str:
        addresses = (
            [self.host] if normalize_address(self.host) else resolve_names([self.host], _TIMEOUT_SECONDS).get(self.host)
        )
        if not addresses:
            raise UnsafeEditError(SourceLocation(), f"{self.host} does not resolve")
        return addresses[0]

    @cached_property
    def _key(self) -> dns.tsig.Key:
        if not isinstance(self.credentials, kerberos.KerberosCredentials):
            return self.credentials
        name = next(iter(self._primaries.values())) if normalize_address(self.host) else self.host
        return kerberos.negotiate_key(self.credentials, name, self._send_message)

    def _send_message(self, message: dns.message.Message) -> dns.message.Message:
        try:
            return dns.query.tcp(message, self._address, _TIMEOUT_SECONDS, self.port)
        except (dns.tsig.PeerError, dns.tsig.BadSignature) as error:
            raise UnsafeEditError(SourceLocation(), f"{self.server} does not accept the key: {error}") from error
        except (OSError, EOFError, dns.exception.DNSException) as error:
            raise UnsafeEditError(
                SourceLocation(), f"{self.server} gave no usable answer: {error or type(error).__name__}"
            ) from None

    def _send_query(self, message: dns.message.Message) -> dns.message.Message:
        # A TSIG key may choose the view.
        if not isinstance(self.credentials, kerberos.KerberosCredentials):
            message.use_tsig(self.credentials)
        return self._send_message(message)

    def _find_zone(self, name: str) -> str:
        labels = name.split(".")
        for candidate in (".".join(labels[start:]) for start in range(len(labels))):
            response = self._send_query(dns.message.make_query(candidate + ".", "SOA", flags=0))
            owners = {
                normalize_name(rrset.name.to_text()): rrset
                for rrset in response.answer
                if rrset.rdtype == dns.rdatatype.SOA
            }
            if candidate in owners and response.flags & dns.flags.AA:
                self._primaries[candidate] = normalize_name(owners[candidate][0].mname.to_text())
                return candidate
        raise UnsafeEditError(
            SourceLocation(), f"{self.server} has no zone for {name}, and an update cannot create one"
        )

    def _plan_changes(self, record: DesiredRecord) -> list[_RecordChange]:
        """Return the deletions and additions that make the server return `record`."""
        response = self._send_query(dns.message.make_query(record.name + ".", record.type, flags=0))
        answer_records = [
            _RecordChange(
                "",
                False,
                normalize_name(rrset.name.to_text()),
                rrset.ttl,
                dns.rdatatype.to_text(rrset.rdtype),
                data.to_text(),
            )
            for rrset in response.answer
            for data in rrset
        ]
        served = [_normalize_value(edit.value) for edit in answer_records if edit.type == record.type]
        name_records = [edit for edit in answer_records if edit.name == record.name]
        alias = next((edit for edit in name_records if edit.type == "CNAME" != record.type), None)
        if record.is_satisfied_by(served) or (alias and not record.values):
            return []
        if alias and record.type == "PTR":  # RFC 2317
            return self._plan_changes(replace(record, name=normalize_name(alias.value)))
        zone = self._find_zone(record.name)
        conflicting = [
            edit for edit in name_records if edit is alias or record.conflicts_with(_normalize_value(edit.value))
        ]
        missing = [
            value + ("." if record.type == "PTR" else "") for value in record.values if alias or value not in served
        ]
        return [replace(edit, zone=zone) for edit in conflicting] + [
            _RecordChange(zone, True, record.name, self.ttl, record.type, value) for value in missing
        ]

    def _send_update(self, edits: list[_RecordChange]) -> None:
        """Send `edits`, which all belong to one zone, as one atomic update."""
        update = dns.update.UpdateMessage(edits[0].zone + ".")
        for edit in edits:
            if edit.add:
                update.add(edit.name + ".", edit.ttl, edit.type, edit.value)
            else:
                update.delete(edit.name + ".", edit.type, edit.value)
        update.use_tsig(self._key)
        try:
            code = self._send_message(update).rcode()
        except UnsafeEditError as error:
            # Samba signs its reply wrongly. The records are read back in any case.
            if isinstance(self.credentials, kerberos.KerberosCredentials) and isinstance(
                error.__cause__, dns.tsig.BadSignature
            ):
                return
            raise
        if code != dns.rcode.NOERROR:
            raise UnsafeEditError(
                SourceLocation(), f"{self.server} answers {dns.rcode.to_text(code)} to an update of {edits[0].zone}"
            )

    def apply_records(self, records: list[DesiredRecord], options: EditOptions) -> EditResult:
        result = EditResult("update")
        planned = {}
        for index, record in enumerate(records):
            try:
                planned[index] = self._plan_changes(record)
            except UnsafeEditError as error:
                if not options.partial:
                    raise
                if str(error) not in result.refused:
                    result.refused.append(str(error))
        edits = [edit for record_edits in planned.values() for edit in record_edits]
        if edits and not options.check_mode:
            edits = self._apply_changes([records[index] for index in planned], edits)
            # Without a backup entry, undo would revert the previous run instead of this one.
            with suppress(OSError):
                result.backup_directory = backups.create_backup(
                    Change(options.run, "update", updates=[str(edit).strip() for edit in edits]), []
                )
        result.diffs = ["".join(map(str, edits))] if edits else []
        return result

    def _apply_changes(self, records: list[DesiredRecord], edits: list[_RecordChange]) -> list[_RecordChange]:
        """Send `edits` until the server returns `records`, and return those sent. Roll them back on failure."""
        sent: list[list[_RecordChange]] = []
        try:
            for _ in range(_MAX_ROUNDS):
                for zone in dict.fromkeys(edit.zone for edit in edits):
                    batch = [edit for edit in edits if edit.zone == zone]
                    self._send_update(batch)
                    sent.append(batch)
                edits = [edit for record in records for edit in self._plan_changes(record)]
                if not edits:
                    return [edit for batch in sent for edit in batch]
            raise UnsafeEditError(
                SourceLocation(), f"{self.server} accepted the update, but does not serve {edits[0].name} as requested"
            )
        except UnsafeEditError as error:
            if not sent:
                raise
            for batch in reversed(sent):
                self._send_update([replace(edit, add=not edit.add) for edit in reversed(batch)])
            raise EditAbortedError(str(error)) from None


def _normalize_value(text: str) -> str:
    return normalize_address(text) or normalize_name(text)
