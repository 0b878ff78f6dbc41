"""Parses container image names in the same way as the installer and CRI-O."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ...module_utils._addresses import normalize_host, split_endpoint

_COMPONENT = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_NAME = re.compile(
    rf"(?P<registry>(?:[A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9A-Fa-f:]+\])(?::[0-9]{{1,5}})?)(?P<path>(?:/{_COMPONENT})*)"
    r"(?::(?P<tag>\w[\w.-]{0,127}))?(?:@(?P<digest>sha256:[0-9a-f]{64}))?",
    re.A,
)


@dataclass(frozen=True)
class ImageName:
    # Includes the port, if the name has one.
    registry: str
    repository: str
    # A digest or a tag.
    reference: str = ""

    def __str__(self) -> str:
        return f"{self.registry}/{self.repository}".rstrip("/")

    @property
    def endpoint(self) -> tuple[str, int]:
        host, port = split_endpoint(self.registry, 443)
        return normalize_host(host) or host, port


def parse_image_name(text: str) -> ImageName | None:
    match = _NAME.fullmatch(text) if len(text) < 500 else None
    if not match:
        return None
    name = ImageName(match["registry"], match["path"].lstrip("/"), match["digest"] or match["tag"] or "")
    return name if normalize_host(name.endpoint[0]) and 0 < name.endpoint[1] < 65536 else None


def has_path_prefix(name: str, prefix: str) -> bool:
    return name == prefix or name.startswith(prefix + "/")


def find_most_specific_prefix(name: str, prefixes: list[str]) -> str:
    """Return the longest of `prefixes` (pull secret keys or mirror sources) that matches the repository `name`."""
    return max((prefix for prefix in prefixes if has_path_prefix(name, prefix)), key=len, default="")
