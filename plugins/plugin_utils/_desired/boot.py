"""Edits of the files that a boot server serves."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

from .._plan.model import Node
from . import kinds
from .fix import ASSIGNS_IDENTIFIER, ENABLES_BOOT, ERASES_DISK, PUBLISHES_CREDENTIALS, Edit, Footprint


@dataclass
class BootFile:
    path: str
    url: str
    # The address at which the URL was fetched.
    address: str


def _get_node_footprint(node: Node, file: BootFile, effects: list[str]) -> Footprint:
    return Footprint([node.fqdn], node.addresses, [node.mac], [file.path], effects)


def _get_publication_footprint(file: BootFile, has_credentials: bool) -> Footprint:
    effects = [ENABLES_BOOT, PUBLISHES_CREDENTIALS] if has_credentials else [ENABLES_BOOT]
    return Footprint(files=[file.path], effects=effects)


@dataclass
class PublishIgnition(Edit):
    kind = kinds.BOOT
    file: BootFile
    source_path: str
    has_credentials: bool

    def get_footprint(self) -> Footprint:
        return _get_publication_footprint(self.file, self.has_credentials)

    def to_options(self) -> dict[str, Any]:
        return {"ignition": [{**asdict(self.file), "src": self.source_path}]}


@dataclass
class MakeReadable(Edit):
    kind = kinds.BOOT
    file: BootFile
    has_credentials: bool

    def get_footprint(self) -> Footprint:
        return _get_publication_footprint(self.file, self.has_credentials)

    def to_options(self) -> dict[str, Any]:
        return {"readable": [asdict(self.file)]}


@dataclass
class MakeMenuReadable(Edit):
    """The menu could not be read, so it must be assumed to install to the disk of `node`."""

    kind = kinds.BOOT
    file: BootFile
    node: Node

    def get_footprint(self) -> Footprint:
        return _get_node_footprint(self.node, self.file, [ASSIGNS_IDENTIFIER, ENABLES_BOOT, ERASES_DISK])

    def to_options(self) -> dict[str, Any]:
        return {"readable": [asdict(self.file)]}


@dataclass
class WriteInstallEntry(Edit):
    kind = kinds.BOOT
    file: BootFile
    node: Node
    template_path: str
    template_line: int
    replacements: dict[str, str]

    def get_footprint(self) -> Footprint:
        return _get_node_footprint(self.node, self.file, [ASSIGNS_IDENTIFIER, ENABLES_BOOT, ERASES_DISK])

    def to_options(self) -> dict[str, Any]:
        template = {"like": self.template_path, "line": self.template_line, "replace": self.replacements}
        return {"entries": [{**asdict(self.file), **template}]}


@dataclass
class RemoveBootFile(Edit):
    kind = kinds.BOOT
    file: BootFile
    # The retired node whose boot led to the file.
    node: Node

    def get_footprint(self) -> Footprint:
        return _get_node_footprint(self.node, self.file, [])

    def to_options(self) -> dict[str, Any]:
        return {"absent": [asdict(self.file)]}
