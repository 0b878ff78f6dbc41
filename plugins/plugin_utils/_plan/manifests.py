"""Reads the files in openshift/ and manifests/. They may contain secrets, so only errors and mirror sets are stored."""

from __future__ import annotations

import base64
from dataclasses import dataclass, field
from typing import Optional

from ...module_utils._install.directory import InstallFile
from ...module_utils._parsing.source import ConfigError, SourceLocation, SourceMessage
from . import document, images
from .document import Field

_MIRROR_LISTS = {"ImageDigestMirrorSet": "imageDigestMirrors", "ImageContentSourcePolicy": "repositoryDigestMirrors"}


@dataclass
class MirrorRule:
    location: SourceLocation
    source: str
    mirrors: list[str]

    JSON_KEYS = {"location": "place"}


@dataclass
class Manifest:
    path: str
    problem: Optional[SourceMessage] = None
    mirror_rules: list[MirrorRule] = field(default_factory=list)
    # The file could not be read, so `problem` does not mean that it is invalid.
    has_read_error: bool = False

    JSON_KEYS = {"has_read_error": "is_unread"}


def read_manifest(file: InstallFile, label: str) -> Manifest:
    if file.problem:
        return Manifest(label, SourceMessage(SourceLocation(label), file.problem), has_read_error=True)
    try:
        text = document.decode_text(label, base64.b64decode(file.content))[0]
        objects = [document.ensure_mapping(root) for root in document.parse_documents(label, text) if root]
    except ConfigError as error:
        return Manifest(label, error.source_message)
    list_members = [
        member for root in objects if root.get("kind").text == "List" for member in root.get("items").get_items()
    ]
    problem = next(filter(None, map(_validate_object, (*objects, *list_members))), None)
    if problem:
        return Manifest(label, problem)
    return Manifest(label, mirror_rules=[rule for root in objects for rule in _read_mirror_rules(root)])


def _validate_object(manifest: Field) -> SourceMessage | None:
    keys = {entry.name: entry for entry in manifest.get_entries()}
    if "kind" not in keys or not keys["kind"].text:
        butane_message = "it is a Butane config, which must first be converted with butane"
        return SourceMessage(manifest.location, butane_message if "variant" in keys else "an object has no kind")
    if sum(entry.name == "kind" for entry in manifest.get_entries()) > 1:
        return SourceMessage(
            keys["kind"].location, "the key kind appears twice; the separator --- is missing before the second object"
        )
    name = manifest.get("metadata", "name")
    if name.is_mapping:
        return SourceMessage(name.location, "metadata.name is not a string; the file may be an unrendered template")
    return None


def _read_mirror_rules(manifest: Field) -> list[MirrorRule]:
    return [
        MirrorRule(
            entry.location,
            entry.get("source").text,
            [mirror.text for mirror in entry.get("mirrors").get_items() if images.parse_image_name(mirror.text)],
        )
        for entry in manifest.get("spec", _MIRROR_LISTS.get(manifest.get("kind").text, "")).get_items()
        if images.parse_image_name(entry.get("source").text)
    ]
