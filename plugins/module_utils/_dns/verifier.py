"""Compares a DNS server's responses before and after a repair."""

from __future__ import annotations

import re
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Callable, Union

from .._addresses import is_in_domain
from .._editing.verifier import ReloadVerifier
from .._models.dns import FORWARDED_QUERY_TYPE
from .._parsing.source import SourceLocation, SourceMessage
from . import served, wire
from .desired import DesiredForwarder, DesiredRecord
from .served import TIMEOUT_SECONDS
from .wire import Question, Records

DesiredDnsEntry = Union[DesiredRecord, DesiredForwarder]
_NON_SECRET_TYPES = ("A", "AAAA", "PTR", "CNAME", "NS", "MX", "SRV")
# Placeholder for record data that is not parsed from the file.
UNKNOWN_VALUE = "*"


@dataclass
class DnsBaseline:
    """A set of queries whose responses the repair must not change."""

    addresses: list[str]
    questions: list[Question]
    recurse: bool = False
    # A zone to transfer, because the server may serve names that are not in its file.
    zone: str = ""
    # The records in the files; set only if the server may not have loaded them.
    file_records: Records | None = None
    location: SourceLocation = field(default_factory=SourceLocation)
    captured_records: Records | None = None
    # Returns the current serial in the zone file.
    read_file_serial: Callable[[], int] = int
    is_dynamic: bool = False

    def query_records(self) -> Records:
        """Return the served records, by zone transfer if possible, or else by one query per question."""
        if self.zone:
            authoritative_address, _, _ = served.find_authoritative_zone(self.addresses, self.zone)
            if authoritative_address:
                self.addresses = [authoritative_address]
        if self.zone and self.addresses:
            transferred_records = wire.transfer_zone(self.addresses[0], self.zone, TIMEOUT_SECONDS)
            if transferred_records is not None:
                return transferred_records
        if self.captured_records is None and self.file_records is not None:
            # A name that was removed from the files can be discovered only through its PTR record.
            neighbor_questions = served.make_neighbor_questions(self.addresses)
            self.questions += [question for question in neighbor_questions if is_in_domain(question[0], self.zone)]
        questions = self.questions if self.captured_records is None else list(self.captured_records)
        address, records = served.query_existing_records(self.addresses, questions, self.recurse)
        if address:
            self.addresses = [address]
        return records

    def get_serial_lead(self) -> int:
        """Return how far the served serial is ahead of the file's, in the serial arithmetic of RFC 1982."""
        serial = served.find_authoritative_zone(self.addresses, self.zone)[2]
        return (int(serial) - self.read_file_serial() + 2**31) % 2**32 - 2**31 if serial else 0

    def capture_records(self) -> Records:
        if self.captured_records is None:
            self.captured_records = self.query_records()
        return self.captured_records


class DnsVerifier(ReloadVerifier):
    # The daemon's name in messages.
    daemon: str

    def __init__(
        self,
        baselines: list[DnsBaseline],
        items: Sequence[DesiredDnsEntry],
        verifiable_items: Sequence[DesiredDnsEntry],
    ) -> None:
        """`verifiable_items` are those of `items` that are in a view which this host can query."""
        self.baselines = baselines
        self.verifiable_items = verifiable_items
        self.records = [item for item in (*items, *verifiable_items) if isinstance(item, DesiredRecord)]
        self.forwarders = [item for item in verifiable_items if isinstance(item, DesiredForwarder)]
        self.edited_names = {record.name for record in self.records if record.exclusive or _is_forward_removal(record)}
        self.edited_names |= {item.test_name for item in items if isinstance(item, DesiredForwarder)}
        self.is_reloaded = False
        self.removed_zones: set[str] = set()
        self._loop_error = ""

    def get_source_names(self, name: str) -> set[str]:
        """Return the names of the records that determine the response for `name`."""
        return {name}

    def matches_file_values(self, file_values: set[str], served_values: set[str]) -> bool:
        return file_values == served_values

    def flush_cache(self) -> bool:
        """Flush the forwarded zones from the server's cache, and return whether that succeeded."""
        return True

    def _is_edited(self, question: Question, values: set[str]) -> bool:
        """Return whether the repair is expected to change the response to `question`, which was `values`."""
        name, record_type = question
        if name in self.removed_zones or (record_type == "PTR" and values <= self.edited_names):
            return True
        if record_type not in ("A", "AAAA", "PTR", "CNAME"):
            return False
        # A line of a hosts file may also define the short name.
        is_short_name = "." not in name and any(fqdn.startswith(f"{name}.") for fqdn in self.edited_names)
        return is_short_name or bool(self.get_source_names(name) & self.edited_names)

    def find_pending_config_changes(self) -> Iterator[SourceMessage]:
        for baseline in self.baselines:
            if baseline.file_records is None:
                continue
            for question, served_values in baseline.capture_records().items():
                file_values = baseline.file_records.get(question, set())
                if UNKNOWN_VALUE in file_values or self.matches_file_values(file_values, served_values):
                    continue
                if re.fullmatch(r"[\w*/.-]+", question[0]) and not self._is_edited(question, served_values):
                    yield SourceMessage(
                        baseline.location,
                        f"someone has changed {_format_question(question)} in this file, and {self.daemon} still "
                        f"serves {_format_values(question, served_values)}; reload it first, or revert that edit",
                    )

    def capture_baseline(self) -> None:
        for baseline in self.baselines:
            baseline.capture_records()

    def prepare_reload(self) -> None:
        self.is_reloaded = True

    def find_regressions(self) -> Iterator[str]:
        for baseline in self.baselines:
            if not baseline.captured_records:
                continue
            current_records = baseline.query_records()
            if baseline.is_dynamic and baseline.get_serial_lead() > 0:
                continue  # Dynamic updates since the thaw may have caused the differences.
            for question, old_values in baseline.capture_records().items():
                new_values = current_records.get(question, set())
                if not self._is_preserved(question, old_values, new_values) and not self._is_edited(
                    question, old_values
                ):
                    old_text = _format_values(question, old_values)
                    new_text = _format_values(question, new_values)
                    yield f"{_format_question(question)} was {old_text}, and is {new_text}"

    def _is_preserved(self, question: Question, old_values: set[str], new_values: set[str]) -> bool:
        if question[1] == "SOA" and new_values:
            return True  # The serial may change.
        records = [record for record in self.records if (record.name, record.type) == question]
        if all(record.exclusive for record in records):
            return old_values == new_values
        removed_values = {value for record in records for value in record.absent}
        return old_values - removed_values <= new_values

    def find_unmet_expectations(self) -> Iterator[str]:
        is_flushed = self.flush_cache()
        items_by_question = {_make_question(item): item for item in self.verifiable_items}
        addresses = served.list_local_view_addresses([], "")
        reply_maps = []
        if items_by_question:
            reply_maps = [wire.send_queries(address, items_by_question, TIMEOUT_SECONDS) for address in addresses]
        for question, item in items_by_question.items():
            query_name, record_type = question
            replies = sorted((reply_map[question] for reply_map in reply_maps), key=lambda reply: not reply.responded)
            if not any(_is_satisfied(item, record_type, reply, is_flushed) for reply in replies):
                status = replies[0].status.replace("NOERROR", "no such record")
                response = ", ".join(replies[0].get_values(record_type)) or status
                name = item.name if isinstance(item, DesiredRecord) else query_name
                yield f"the {record_type} query for {name} returns: {response}"
        # The servers cache the failure, so a loop is detectable only once.
        if self.is_reloaded and not self._loop_error:
            self._loop_error = self._detect_forwarding_loop()
        if self._loop_error:
            yield self._loop_error

    def _detect_forwarding_loop(self) -> str:
        """Describe a loop, in which a peer with only an address record forwards other query types back to this host."""
        for forwarder in self.forwarders:
            if not (forwarder.private and forwarder.test_name):
                continue
            question = (forwarder.test_name, FORWARDED_QUERY_TYPE)
            for peer in forwarder.servers:
                if wire.send_queries(peer, [question], TIMEOUT_SECONDS)[question].status == "timeout":
                    query = f"{FORWARDED_QUERY_TYPE} query for {forwarder.test_name}"
                    return f"forwarding loop: the {query} to {peer} times out"
        return ""


def _is_forward_removal(record: DesiredRecord) -> bool:
    return bool(record.absent) and record.type != "PTR"


def _make_question(item: DesiredDnsEntry) -> Question:
    if isinstance(item, DesiredRecord):
        return item.name.replace("*", f"groundcrew-{secrets.token_hex(4)}"), item.type
    if not item.test_name:
        return item.zone, "SOA"
    return item.test_name, "PTR" if item.test_name.endswith(".arpa") else "A"


def _is_satisfied(item: DesiredDnsEntry, record_type: str, reply: wire.DnsReply, is_flushed: bool) -> bool:
    if isinstance(item, DesiredRecord) and item.absent and not item.values:
        # After a removal the query may be forwarded to an unreachable server, so a failure is acceptable.
        return item.is_satisfied_by(reply.get_values(record_type))
    if not reply.responded or reply.status == "SERVFAIL":
        return False
    if isinstance(item, DesiredRecord):
        return item.is_satisfied_by(reply.get_values(record_type))
    _, serial = reply.get_zone_and_serial()
    may_be_cached = bool(serial) and not is_flushed
    return record_type == "SOA" or reply.status == "NOERROR" or may_be_cached


def _format_question(question: Question) -> str:
    name, record_type = question
    return f"the zone {name}" if record_type == "SOA" else f"{record_type} of {name}"


def _format_values(question: Question, values: set[str]) -> str:
    """Format `values` for a message, unless their record type can contain secrets."""
    if not values:
        return "missing"
    return ", ".join(sorted(values)) if question[1] in _NON_SECRET_TYPES else "a value that is not shown"
