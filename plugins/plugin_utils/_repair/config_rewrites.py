"""Writes deprecated fields of install-config in their new form, as the installer converts them."""

from __future__ import annotations

import re
from typing import Any

from ...module_utils._addresses import get_address_family
from ...module_utils._editing.workspace import UnsafeEditError
from .._plan import versions
from .yaml_text import YamlPath, YamlText

_LIST_KEYS = ("serviceNetwork", "apiVIPs", "ingressVIPs", "api_vips", "ingress_vips", "types")
_FLAT_VSPHERE_KEYS = ("vCenter", "username", "password", "datacenter", "cluster", "defaultDatastore", "network")


def rewrite_deprecated_field(dotted_path: str, config: YamlText) -> None:
    path: YamlPath = tuple(
        int(segment) if segment.isdigit() else segment for segment in re.findall(r"\w+", dotted_path)
    )
    old_field = config.get_field(*path)
    section = path[:-1]
    if not old_field or dotted_path == "apiVersion":
        if old_field.text in versions.OLD_API_VERSIONS:
            config.set_value(path, "v1")
        return
    new_key, _ = versions.find_replacement_field(dotted_path) or ("", 0)
    if new_key and config.get_field(*section, *new_key.split(".")):
        raise UnsafeEditError(old_field.location, f"{new_key} is set too; remove one of the two")
    if new_key == "vcenters":
        _rewrite_flat_vsphere(section, config)
    elif not new_key or (new_key == "provisioningNetwork" and old_field.text.lower() != "true"):
        config.remove_field(path)
    elif "." in new_key:
        config.set_value((*section, *new_key.split(".")), config.get_verbatim(old_field))
        config.remove_field(path)
    else:
        value = _convert_value(new_key, path, config)
        if config.get_field(*section, new_key).key is not None:
            config.remove_field((*section, new_key))  # It is there, but has no value.
        config.rename_key(path, new_key)
        if value is not None:
            config.set_value((*section, new_key), value)


def _convert_value(new_key: str, path: YamlPath, config: YamlText) -> Any:
    """Return the value for `new_key` from the field at `path`, or None if only the key changes."""
    old_field = config.get_field(*path)
    if new_key == "hostPrefix":
        if not old_field.text.isdecimal():
            raise UnsafeEditError(old_field.location, "hostSubnetLength is not a number")
        return (32 if get_address_family(config.get_field(*path[:-1], "cidr").text) == 4 else 128) - int(old_field.text)
    if new_key in _LIST_KEYS:
        return [config.get_verbatim(old_field)]
    if new_key == "machineNetwork":
        return [{"cidr": config.get_verbatim(old_field)}]
    if new_key == "controlPlanePort":
        return {"fixedIPs": [{"subnet": {"id": config.get_verbatim(old_field)}}]}
    if new_key == "provisioningNetwork":
        return "Unmanaged"
    return None


def _rewrite_flat_vsphere(section: YamlPath, config: YamlText) -> None:
    fields = {key: config.get_field(*section, key) for key in (*_FLAT_VSPHERE_KEYS, "folder", "resourcePool")}
    if not all(fields[key].text for key in _FLAT_VSPHERE_KEYS) or config.get_field(*section, "failureDomains"):
        raise UnsafeEditError(
            fields["vCenter"].location, f"the rewrite requires {', '.join(_FLAT_VSPHERE_KEYS)}, and no failureDomains"
        )
    values = {key: config.get_verbatim(field) for key, field in fields.items() if field.text}

    def get_inventory_path(key: str, kind: str) -> Any:
        return (
            values[key]
            if fields[key].text.startswith("/")
            else f"/{fields['datacenter'].text}/{kind}/{fields[key].text}"
        )

    topology = {
        "datacenter": values["datacenter"],
        "computeCluster": get_inventory_path("cluster", "host"),
        "datastore": get_inventory_path("defaultDatastore", "datastore"),
        "networks": [values["network"]],
        **({"folder": get_inventory_path("folder", "vm")} if "folder" in values else {}),
        **({"resourcePool": values["resourcePool"]} if "resourcePool" in values else {}),
    }
    vcenter = {"server": values["vCenter"], "user": values["username"], "password": values["password"]}
    config.set_value((*section, "vcenters"), [{**vcenter, "datacenters": [values["datacenter"]]}])
    # These are the names that the installer gives.
    names = {"name": "generated-failure-domain", "region": "generated-region", "zone": "generated-zone"}
    config.set_value((*section, "failureDomains"), [{**names, "server": values["vCenter"], "topology": topology}])
    for key, field in fields.items():
        if field.key is not None:
            config.remove_field((*section, key))
