"""Maps HAProxy's proxies to the sections and directives that define them."""

from __future__ import annotations

from typing import Callable

from ..._balancer.desired import DesiredService
from ..._balancer.ownership import Ownership
from ..._editing.workspace import Splice, get_indent, insert_lines_after
from ..._models.balancer import Proxy
from ..._parsing.source import SourceLocation
from ..._system.tcp import TcpTarget
from .syntax import Directive, Section


class Layout(Ownership):
    """Extends the ownership queries for `service` with lookups in the parsed configuration."""

    def __init__(
        self,
        sections: list[Section],
        proxies: list[Proxy],
        service: DesiredService,
        accepts_connections: Callable[[TcpTarget], bool],
    ) -> None:
        super().__init__(proxies, service, accepts_connections)
        self.sections = sections
        self._sections_by_location = {section.header.location: section for section in sections}
        self._directives_by_location = {
            directive.location: directive for section in sections for directive in section.directives
        }

    def get_section(self, proxy: Proxy) -> Section:
        return self._sections_by_location[proxy.location]

    def get_directive(self, location: SourceLocation) -> Directive:
        return self._directives_by_location[location]

    def find_directives(self, proxy: Proxy, *words: str) -> list[Directive]:
        """Return the directives in the section of `proxy` that start with `words`."""
        return [
            directive
            for directive in self.get_section(proxy).directives
            if tuple(directive.words[: len(words)]) == words
        ]

    def find_inherited_directives(self, *words: str) -> list[Directive]:
        """Return the directives in any `defaults` section that start with `words`."""
        directives = (
            directive for section in self.sections if section.kind == "defaults" for directive in section.directives
        )
        return [directive for directive in directives if tuple(directive.words[: len(words)]) == words]

    def find_last_directive(self, proxy: Proxy, *words: str) -> Directive | None:
        return next(reversed(self.find_directives(proxy, *words)), None)

    def build_insertion(self, proxy: Proxy, lines: list[str], after: Directive | None = None) -> Splice:
        """Return a splice that inserts `lines` into the section of `proxy`, below the directive `after`.

        `after` defaults to the first `mode` directive, or else the last `bind` directive, or else the section header.
        """
        section = self.get_section(proxy)
        default_anchors = self.find_directives(proxy, "mode") or self.find_directives(proxy, "bind")[-1:]
        anchor = after or next(iter(default_anchors), section.header)
        indent = self.get_indent(section)
        return insert_lines_after(anchor.source, anchor.tokens[-1].end, [indent + line for line in lines])

    def get_indent(self, section: Section | None) -> str:
        """Return the indentation of the last directive in `section`, or in any section if `section` has none."""
        directives = (section.directives if section else []) or [
            directive for other in self.sections for directive in other.directives
        ]
        # Skip preprocessor directives such as .if and .endif.
        directives = [directive for directive in directives if not directive.words[0].startswith(".")]
        return get_indent(directives[-1].source, directives[-1].tokens[0]) if directives else "    "
