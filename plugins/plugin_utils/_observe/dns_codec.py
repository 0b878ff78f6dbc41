"""Encodes DNS queries and decodes responses with dnspython, on the controller."""

from __future__ import annotations

import base64
import random

from ...module_utils._addresses import normalize_address, normalize_name
from ...module_utils._dns.exchange import EncodedQuery
from ...module_utils._observer import DnsExchange
from .._errors import InputError
from .._evidence.model import DnsAnswer, DnsQuestion
from .._libraries import is_installed, require_libraries

if is_installed("dns.message"):
    import dns.exception
    import dns.flags
    import dns.message
    import dns.name
    import dns.rcode
    import dns.rdatatype

MAX_QUESTIONS = 1 << 16
_MAX_CNAMES = 16


class DnsCodec:
    """Encodes and decodes the queries of one request. Like the C library's resolver, it uses no EDNS by default."""

    def __init__(self) -> None:
        require_libraries("dns.message")
        self._next_id = random.SystemRandom().randrange(MAX_QUESTIONS)
        self._encoded: dict[DnsQuestion, str] = {}
        self._sent: dict[str, tuple[DnsQuestion, dns.message.Message]] = {}

    def encode(self, resolver: str, question: DnsQuestion) -> EncodedQuery:
        if question not in self._encoded:
            try:
                query = dns.message.make_query(
                    question.name + ".", question.type, use_edns=0 if question.edns else False
                )
            except (dns.exception.DNSException, ValueError) as error:
                raise InputError(
                    f"Cannot build a DNS query of type {question.type} for {question.name!r}: {error}"
                ) from None
            query.id = self._next_id
            self._next_id = (self._next_id + 1) % MAX_QUESTIONS
            self._encoded[question] = base64.b64encode(query.to_wire()).decode()
            self._sent[self._encoded[question]] = question, query
        return EncodedQuery(resolver, self._encoded[question], question.tcp)

    def decode(self, exchange: DnsExchange) -> DnsAnswer:
        question, query = self._sent[exchange.message.query]
        answer = DnsAnswer(exchange.message.resolver, question, exchange.reply.failure or "malformed")
        if exchange.reply.failure:
            return answer
        try:
            response = dns.message.from_wire(base64.b64decode(exchange.reply.response), ignore_trailing=True)
        except dns.exception.DNSException:
            return answer
        if query.is_response(response):
            _populate_answer(answer, response, query.question[0].name)
        return answer


def _populate_answer(answer: DnsAnswer, response: dns.message.Message, name: dns.name.Name) -> None:
    answer.status = dns.rcode.to_text(response.rcode())
    answer.authoritative = bool(response.flags & dns.flags.AA)
    rrsets = {(rrset.name, rrset.rdtype): rrset for rrset in response.answer}
    record_type = dns.rdatatype.from_text(answer.question.type)
    while (
        (name, record_type) not in rrsets and (name, dns.rdatatype.CNAME) in rrsets and len(answer.cnames) < _MAX_CNAMES
    ):
        name = rrsets[name, dns.rdatatype.CNAME][0].target
        answer.cnames.append(normalize_name(name.to_text()))
    records = rrsets.get((name, record_type))
    if records:
        texts = [record.to_text() for record in records]
        is_name = answer.question.type in ("PTR", "CNAME", "NS")
        answer.values = sorted(normalize_name(text) if is_name else normalize_address(text) or text for text in texts)
        answer.ttl = records.ttl
    for rrset in response.authority:
        if rrset.rdtype == dns.rdatatype.SOA and not records:
            answer.zone = normalize_name(rrset.name.to_text())
            answer.ttl = min(rrset.ttl, rrset[0].minimum)
