"""Minimal DNS client for verifying a repair on the server's own host, which may have no DNS library."""

from __future__ import annotations

import base64
import re
import socket
import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

from .._addresses import normalize_address, split_endpoint
from .._system.deadline import open_deadline_reader
from .exchange import EncodedQuery, send_encoded_queries

TYPES = {
    "A": 1, "NS": 2, "CNAME": 5, "SOA": 6, "PTR": 12, "HINFO": 13, "MX": 15, "TXT": 16, "RP": 17, "AFSDB": 18,
    "AAAA": 28, "LOC": 29, "SRV": 33, "NAPTR": 35, "CERT": 37, "DNAME": 39, "DS": 43, "SSHFP": 44, "DHCID": 49,
    "TLSA": 52, "SVCB": 64, "HTTPS": 65, "SPF": 99, "URI": 256, "CAA": 257,
}  # fmt: skip
_TYPE_NAMES = {number: name for name, number in TYPES.items()}
# The number of 16-bit fields before the domain name in the record data.
_FIELD_COUNT_BEFORE_NAME = {"NS": 0, "CNAME": 0, "PTR": 0, "DNAME": 0, "MX": 1, "SRV": 3}
_STATUSES = {0: "NOERROR", 2: "SERVFAIL", 3: "NXDOMAIN", 5: "REFUSED"}
_AXFR_TYPE = 252
_RD_FLAG = 0x100
_AA_FLAG = 0x400
_ESCAPED_BYTE = re.compile(rb"[^\w*/-]")
_MAX_BATCH_SIZE = 20_000
_MAX_POINTERS = 128
_TRANSFER_SECONDS = 60
# A name and a type.
Question = tuple[str, str]
# Records by name and type.
Records = dict[Question, set[str]]


@dataclass
class DnsReply:
    # A response code in upper case, or the reason for no response in lower case.
    status: str
    authoritative: bool = False
    answers: Records = field(default_factory=dict)
    authority: Records = field(default_factory=dict)

    @property
    def responded(self) -> bool:
        return self.status.isupper()

    def get_values(self, record_type: str) -> list[str]:
        """Return the answer's values of `record_type`, including those at the end of a CNAME chain."""
        return sorted(
            value for (_, answer_type), values in self.answers.items() if answer_type == record_type for value in values
        )

    def get_zone_and_serial(self) -> tuple[str, str]:
        """Return the owner and serial of the reply's SOA record, or empty strings."""
        records = {**self.authority, **self.answers}
        return next(
            ((name, min(values)) for (name, record_type), values in records.items() if record_type == "SOA"), ("", "")
        )


def send_queries(
    server: str, questions: Iterable[Question], timeout: float, recurse: bool = True
) -> dict[Question, DnsReply]:
    unique_questions = list(dict.fromkeys(questions))
    replies = {}
    for start in range(0, len(unique_questions), _MAX_BATCH_SIZE):
        batch = unique_questions[start : start + _MAX_BATCH_SIZE]
        queries = (
            _encode_query(number, name, TYPES[record_type], recurse) for number, (name, record_type) in enumerate(batch)
        )
        messages = [EncodedQuery(server, base64.b64encode(query).decode()) for query in queries]
        for question, reply in zip(batch, send_encoded_queries(messages, timeout)):
            replies[question] = (
                DnsReply(reply.failure) if reply.failure else _parse_reply(base64.b64decode(reply.response))
            )
    return replies


def transfer_zone(server: str, zone: str, timeout: float) -> Records | None:
    """Return the records of `zone` by AXFR, or None if `server` refuses or the transfer fails."""
    query = _encode_query(0, zone, _AXFR_TYPE, recurse=False)
    records = Records()
    try:
        connection = socket.create_connection(split_endpoint(server, 53), timeout)
        with connection, open_deadline_reader(connection, _TRANSFER_SECONDS) as stream:
            connection.sendall(len(query).to_bytes(2, "big") + query)
            soa_count = 0
            while soa_count < 2:
                _, answers, _ = _parse_message(stream.read(int.from_bytes(stream.read(2), "big")))
                if not answers:
                    return None
                soa_count += sum(question == (zone, "SOA") for question, _ in answers)
                _add_records(answers, records)
    except (OSError, struct.error, IndexError, ValueError):
        return None
    return records if soa_count == 2 else None


def _encode_query(query_id: int, name: str, type_code: int, recurse: bool) -> bytes:
    def unescape_byte(escape: re.Match[bytes]) -> bytes:
        return bytes([int(escape[1]) % 256]) if len(escape[1]) == 3 else escape[1]

    escaped_labels = re.findall(rb"(?:\\.|[^.\\])+", name.encode("utf-8", "surrogateescape"))
    labels = [re.sub(rb"\\(\d{3}|.)", unescape_byte, label)[:63] for label in escaped_labels]
    header = struct.pack("!6H", query_id, _RD_FLAG if recurse else 0, 1, 0, 0, 0)
    return header + b"".join(bytes([len(label)]) + label for label in labels) + struct.pack("!BHH", 0, type_code, 1)


def _parse_reply(message: bytes) -> DnsReply:
    try:
        flags, answers, authority = _parse_message(message)
    except (struct.error, IndexError, ValueError):
        return DnsReply("malformed")
    status = _STATUSES.get(flags & 15, f"RCODE{flags & 15}")
    return DnsReply(status, bool(flags & _AA_FLAG), _add_records(answers, {}), _add_records(authority, {}))


def _add_records(parsed_records: list[tuple[Question, str]], records: Records) -> Records:
    """Add `parsed_records` to `records`, except for types not in TYPES, such as regenerated DNSSEC records."""
    for question, value in parsed_records:
        if question[1]:
            records.setdefault(question, set()).add(value)
    return records


def _parse_message(message: bytes) -> tuple[int, list[tuple[Question, str]], list[tuple[Question, str]]]:
    _, flags, question_count, answer_count, authority_count, _ = struct.unpack_from("!6H", message)
    position = 12
    records = []
    for _ in range(question_count):
        position = _parse_name(message, position)[1] + 4
    for _ in range(answer_count + authority_count):
        name, position = _parse_name(message, position)
        type_code, _, _, size = struct.unpack_from("!HHIH", message, position)
        record_type = _TYPE_NAMES.get(type_code, "")
        records.append(((name, record_type), _parse_record_data(message, position + 10, size, record_type)))
        position += 10 + size
    return flags, records[:answer_count], records[answer_count:]


def _parse_name(message: bytes, position: int) -> tuple[str, int]:
    labels = []
    end = 0
    for _ in range(2 * _MAX_POINTERS):
        size = message[position]
        if size >= 0xC0:
            end = end or position + 2
            position = (size & 0x3F) << 8 | message[position + 1]
        elif size:
            labels.append(_decode_label(message[position + 1 : position + 1 + size]))
            position += size + 1
        else:
            return ".".join(labels), end or position + 1
    raise ValueError("a domain name has a compression loop")


@lru_cache
def _decode_label(raw: bytes) -> str:
    return _ESCAPED_BYTE.sub(lambda match: b"\\%03d" % match[0][0], raw.lower()).decode()


def _parse_record_data(message: bytes, start: int, size: int, record_type: str) -> str:
    data = message[start : start + size]
    if record_type in ("A", "AAAA"):
        return (
            normalize_address(socket.inet_ntop(socket.AF_INET if record_type == "A" else socket.AF_INET6, data)) or ""
        )
    if record_type == "SOA":
        return str(int.from_bytes(data[-20:-16], "big"))
    if record_type in _FIELD_COUNT_BEFORE_NAME:
        numbers = struct.unpack_from(f"!{_FIELD_COUNT_BEFORE_NAME[record_type]}H", data)
        return " ".join([*map(str, numbers), _parse_name(message, start + 2 * len(numbers))[0]])
    return data.hex()
