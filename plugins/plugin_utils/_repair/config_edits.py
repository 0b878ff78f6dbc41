"""Builds and applies the edits of install-config."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from typing import Any, Callable

from ...module_utils._addresses import get_address_family, remove_duplicates
from ...module_utils._editing import diff, values
from ...module_utils._editing.workspace import UnsafeEditError
from ...module_utils._http.trust import format_pem
from ...module_utils._module import BadArgumentError, parse_argument
from ...module_utils._parsing.source import ConfigError
from ...module_utils._redaction import format_value_safely
from .._plan import certificates, document, no_proxy, schema, versions
from .._plan.document import Field
from .._plan.networks import CLUSTER, MACHINE, SERVICE, normalize_cidr
from . import config_rewrites
from .yaml_text import YamlPath, YamlText, iter_scalars

YamlEdit = Callable[[YamlText], None]
_VIP_LISTS = ("apiVIPs", "ingressVIPs", "api_vips", "ingress_vips")


def build_edits(params: dict[str, Any]) -> list[YamlEdit]:
    """Return the edits for the module's options `params`. Raises BadArgumentError."""
    networks = [
        parse_argument(text, lambda text: normalize_cidr(text) or None, "a network")
        for text in params["machine_networks"]
    ]
    for entry in params["no_proxy"]:
        if not no_proxy.is_valid_entry(entry):
            raise BadArgumentError(f"{format_value_safely(entry)} is not a domain, an address or a network.")
    if params["network_type"] and not re.fullmatch(r"[\w.-]+", params["network_type"], re.A):
        raise BadArgumentError(f"{format_value_safely(params['network_type'])} is not the name of a network plugin.")
    for path in params["rewrite"]:
        if path != "apiVersion" and not versions.find_replacement_field(path):
            raise BadArgumentError(f"{format_value_safely(path)} is not the path of a deprecated field.")
    # Inner fields come first, while their paths are still valid.
    edits: list[YamlEdit] = [
        partial(config_rewrites.rewrite_deprecated_field, path)
        for path in sorted(params["rewrite"], key=lambda path: -path.count("."))
    ]
    options: tuple[tuple[Any, Callable[[Any, YamlText], None]], ...] = (
        (params["network_type"], _set_network_type),
        (remove_duplicates(networks), _set_machine_networks),
        (params["primary_family"], _set_primary_family),
        (params["no_proxy"], _add_no_proxy_entries),
        (values.validate_addresses(params["external_dns"]), _set_external_dns),
    )
    edits += [partial(edit, value) for value, edit in options if value]
    return [*edits, _normalise_trust_bundle] if params["normalise_trust_bundle"] else edits


def apply_edits(file: str, content: bytes, edits: list[YamlEdit], allow_partial: bool) -> tuple[bytes, str, list[str]]:
    """Return the edited `content`, a diff with masked secrets, and the reasons for refused edits.

    Raise ConfigError for the first refused edit, unless `allow_partial` is set.
    """
    text, byte_order_mark, encoding = document.decode_text(file, content)
    before = YamlText(file, text)
    after = YamlText(file, text)
    refused = []
    for edit in edits:
        previous_text = after.text
        try:
            edit(after)
        except ConfigError as error:
            if not allow_partial:
                raise
            after = YamlText(file, previous_text)
            refused.append(str(error))
    # No context lines, because an indentation error can put a secret where the schema expects none.
    masked_diff = diff.format_unified_diff(file, _mask_secrets(before), _mask_secrets(after), context=0, mask=str)
    return byte_order_mark + after.text.encode(encoding), masked_diff, refused


def _mask_secrets(config: YamlText) -> str:
    text = config.text
    spans = {
        (config.get_start_offset(field), config.get_end_offset(field))
        for field in _find_secret_fields(config.root, schema.INSTALL_CONFIG)
    }
    for start, end in sorted(spans, reverse=True):
        text = text[:start] + "***" + "\n" * config.text.count("\n", start, end) + text[end:]
    return re.sub(r"(?<!\S)#[^\r\n]*", "# ***", text)  # A comment may contain an old secret.


def _find_secret_fields(field: Field, kind: Any) -> Iterator[Field]:
    """Yield the scalars under `field` that its schema `kind` does not declare as non-secret."""
    if isinstance(kind, dict) and field.is_mapping:
        kinds = {key.lower(): inner for key, inner in kind.items()}
        for entry in field.get_entries():
            is_public = entry.name.lower() == "additionaltrustbundle" and "PRIVATE" not in entry.text
            if not is_public:
                yield from _find_secret_fields(entry, kinds.get(entry.name.lower()))
    elif isinstance(kind, list) and field.is_list:
        yield from (secret for item in field.get_items() for secret in _find_secret_fields(item, kind[0]))
    elif kind not in (schema.TEXT, schema.NUMBER, schema.FLAG) or field.is_mapping or field.is_list:
        yield from iter_scalars(field)


def _set_network_type(network_type: str, config: YamlText) -> None:
    key = (
        "type"
        if config.get_field("networking", "type") and not config.get_field("networking", "networkType")
        else "networkType"
    )
    if config.get_field("networking", key).text != network_type:
        config.set_value(("networking", key), network_type)


def _set_machine_networks(networks: list[str], config: YamlText) -> None:
    path: YamlPath = ("networking", MACHINE)
    if not config.get_field(*path).get_items() and config.get_field("networking", "machineCIDR"):
        if [normalize_cidr(config.get_field("networking", "machineCIDR").text)] == networks:
            return
        config_rewrites.rewrite_deprecated_field("networking.machineCIDR", config)
    listed = [normalize_cidr(item.get("cidr").text) for item in config.get_field(*path).get_items()]
    if not listed:
        config.set_value(path, [{"cidr": network} for network in networks])
        return
    missing = [network for network in networks if network not in listed]
    surplus = []
    for index, listed_network in enumerate(listed):
        if listed_network in networks:
            continue
        replacement = next(
            (network for network in missing if get_address_family(network) == get_address_family(listed_network)), None
        )
        if replacement:
            missing.remove(replacement)
            config.set_value((*path, index, "cidr"), replacement)
        else:
            surplus.append(index)
    for network in missing:
        config.append_item(path, {"cidr": network})
    for index in reversed(surplus):
        config.remove_field((*path, index))


def _set_primary_family(family: int, config: YamlText) -> None:
    paths: list[YamlPath] = [("networking", key) for key in (MACHINE, CLUSTER, "clusterNetworks", SERVICE)]
    paths += [("platform", name, key) for name in config.get_field("platform").get_members() for key in _VIP_LISTS]
    for path in paths:
        is_other_family = [
            get_address_family(item.text or item.get("cidr").text) != family
            for item in config.get_field(*path).get_items()
        ]
        if is_other_family[:1] == [True] and not all(is_other_family):
            config.reorder_items(path, sorted(range(len(is_other_family)), key=is_other_family.__getitem__))


def _add_no_proxy_entries(entries: list[str], config: YamlText) -> None:
    field = config.get_field("proxy", "noProxy")
    if not config.get_field("proxy").is_mapping or field.is_list or field.is_mapping:
        raise UnsafeEditError(field.location, "proxy must be a mapping, and proxy.noProxy must be one string")
    listed = field.text.strip()
    missing = [entry for entry in remove_duplicates(entries) if entry not in map(str.strip, listed.split(","))]
    if missing and listed != "*":
        config.set_value(("proxy", "noProxy"), ",".join(filter(None, [listed.rstrip(","), *missing])))


def _set_external_dns(resolvers: list[str], config: YamlText) -> None:
    path = ("platform", "openstack", "externalDNS")
    if not config.get_field(*path[:-1]).is_mapping:
        raise UnsafeEditError(config.get_field("platform").location, "the platform is not openstack")
    if [item.text for item in config.get_field(*path).get_items()] != resolvers:
        config.set_value(path, resolvers)


def _normalise_trust_bundle(config: YamlText) -> None:
    path = ("additionalTrustBundle",)
    field = config.get_field(*path)
    bundle = certificates.parse_trust_bundle(field.text)
    if field.text and bundle.problem:
        if not bundle.is_fixable:
            raise UnsafeEditError(field.location, f"additionalTrustBundle {bundle.problem}, and must be pasted again")
        config.set_value(path, format_pem(bundle.certificates))
        config.insert_comments(path, [comment.rstrip() for comment in re.findall(r"#[^\r\n]*", field.text)])
