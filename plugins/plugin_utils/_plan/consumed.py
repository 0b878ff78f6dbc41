"""Compares an install-config with the converted and defaulted copy in the installer's state file."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._addresses import normalize_network
from .document import Field

# The installer writes these only if the user set them.
_KEYS_WITHOUT_DEFAULT = (
    "proxy", "sshkey", "additionaltrustbundle", "imagedigestsources", "imagecontentsources", "fips",
    "capabilities", "featureset", "featuregates", "arbiter", "bootstrapinplace",
)  # fmt: skip
_OVERWRITTEN_PATHS = ("apiversion", "controlplane.name")
_BOOLEAN_ALIASES = {"yes": "true", "on": "true", **dict.fromkeys(("false", "no", "off"), "")}


def is_same_config(original: Field, stored: Field) -> bool:
    """Return whether the installer could have produced `stored` from `original`."""
    original_values = _flatten_document(original)
    stored_values = _flatten_document(stored)
    for path, texts in original_values.items():
        stored_texts = stored_values.get(path, [])
        is_omitted_zero = not stored_texts and texts == ["0"]
        if not _matches_stored_texts(texts, stored_texts) and path not in _OVERWRITTEN_PATHS and not is_omitted_zero:
            return False
    return not any(path not in original_values and _is_user_defined(path, original) for path in stored_values)


def _matches_stored_texts(texts: list[str], stored_texts: list[str]) -> bool:
    if len(texts) != len(stored_texts):
        return False
    # The installer expands a bare vSphere name to a full path.
    return all(stored == text or stored.endswith(f"/{text}") for text, stored in zip(texts, stored_texts))


def _is_user_defined(path: str, original: Field) -> bool:
    """Return whether `path`, which `original` lacks, cannot be a default that the installer added."""
    host, _, key = path.partition("].")
    if ".hosts[" in host and key == "name":
        return True
    top_level_key = path.partition(".")[0]
    return top_level_key in _KEYS_WITHOUT_DEFAULT and not original.get(top_level_key)


def _flatten_document(document: Field) -> dict[str, list[str]]:
    texts_by_path: dict[str, list[str]] = {}
    for path, text in _iter_scalars(document, ""):
        texts_by_path.setdefault(path, []).append(text)
    return texts_by_path


def _iter_scalars(field: Field, path: str) -> Iterator[tuple[str, str]]:
    """Yield the path and normalized text of each scalar. List items are keyed by name: the installer sorts hosts."""
    for key, member in field.get_members().items():
        yield from _iter_scalars(member, f"{path}.{key}".lstrip("."))
    for element in field.get_items():
        name = element.get("name")
        yield from _iter_scalars(element, f"{path}[{name.text}]" if name else path)
    text = field.text.strip()
    network = normalize_network(text) if "/" in text else ""
    normalized = network or _BOOLEAN_ALIASES.get(text.lower(), text)
    if normalized:
        yield path, normalized
