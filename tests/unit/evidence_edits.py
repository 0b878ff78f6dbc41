"""Edits of the `hosts` in evidence.json: removals of observations, and injected faults."""

from collections.abc import Callable
from dataclasses import dataclass, field

LIST_PARTS = ("dns", "tcp", "dhcp")
SINGLE_VALUE_PARTS = (
    *("haproxy", "dhcp_servers", "dns_servers", "firewall", "environment"),
    *("vcenters", "cloud", "rehearsal", "clock", "addresses"),
)
CLOUD_FIELDS = {
    "compute:flavors": ("flavors",),
    "network:extensions": ("extensions",),
    "network:networks": ("networks", "subnets"),
    "network:floating_ips": ("floating_ips",),
    "network:ports": ("ports",),
    "network:groups": ("groups",),
    "compute:quota": ("quotas",),
}
# By the JSON key of a list of observations, the field values that turn one of them into a fault.
FAULTS = {
    "tcp": {"state": "filtered"},
    "dns": {"status": "NXDOMAIN", "values": []},
    "offers": {"address": "192.0.2.199"},
    "neighbours": {"macs": ["52:54:00:00:99:99"]},
    "paths": {"largest_answered": 1280, "small_answers": 4},
    "times": {"state": "filtered"},
    "disks": {"milliseconds_99": 50.0},
    "knocks": {"status": 500},
    "walks": {"ways": []},
    "bmcs": {"login": "refused"},
    "releases": {"lacks_layer": True},
    "servers": {"disabled": True},
    "reservations": {"macs": ["52:54:00:00:99:98"]},
}


@dataclass
class EvidenceEdit:
    kind: str
    # The keys and indexes that lead to the edited value.
    path: tuple
    transform: Callable = field(repr=False)

    def apply(self, hosts):
        parent = hosts
        for key in self.path[:-1]:
            parent = parent[key]
        parent[self.path[-1]] = self.transform(parent[self.path[-1]])

    def covers(self, other):
        return other.path[: len(self.path)] == self.path


class ItemRemoval(EvidenceEdit):
    def apply(self, hosts):
        *list_path, index = self.path
        EvidenceEdit(self.kind, tuple(list_path), lambda items: items[:index] + items[index + 1 :]).apply(hosts)


def clear_value(value):
    return [] if isinstance(value, list) else None


def list_removals(hosts):
    removals = []
    for name, host in hosts.items():
        removals.append(EvidenceEdit("host", (name,), lambda host: {"name": host["name"]}))
        removals.append(EvidenceEdit("unreachable", (name,), lambda host: {"name": host["name"], "failure": "timeout"}))
        lists = {(name, part): host.get(part, []) for part in LIST_PARTS}
        lists |= {(name, "answers", probe): answers for probe, answers in host.get("answers", {}).items()}
        for path, items in lists.items():
            removals += [ItemRemoval(path[-1], (*path, index), None) for index in range(len(items))]
            if items:
                removals.append(EvidenceEdit(f"all {path[-1]}", path, clear_value))
        removals += [EvidenceEdit(part, (name, part), clear_value) for part in SINGLE_VALUE_PARTS if host.get(part)]
        for index, probe in enumerate(host.get("dhcp", [])):
            if probe["offers"]:
                removals.append(EvidenceEdit("offers", (name, "dhcp", index, "offers"), clear_value))
        for resolver in sorted({answer["resolver"] for answer in host.get("dns", [])}):
            removals.append(EvidenceEdit("resolver", (name, "dns"), make_resolver_removal(resolver)))
        if host.get("cloud"):
            removals += [EvidenceEdit(part, (name, "cloud"), make_cloud_part_removal(part)) for part in CLOUD_FIELDS]
        for index in range(len(host.get("vcenters", []))):
            for remove in (remove_privileges, remove_tags, remove_machines):
                removals.append(EvidenceEdit(remove.__name__, (name, "vcenters", index), remove))
    return removals


def make_resolver_removal(resolver):
    return lambda answers: [answer for answer in answers if answer["resolver"] != resolver]


def make_cloud_part_removal(part):
    def remove_part(cloud):
        cloud["question"]["parts"] = [other for other in cloud["question"]["parts"] if other != part]
        return {key: value for key, value in cloud.items() if key not in CLOUD_FIELDS[part]}

    return remove_part


def remove_privileges(vcenter):
    return vcenter | {"entities": [entity | {"privileges": None} for entity in vcenter["entities"]]}


def remove_tags(vcenter):
    vcenter["question"]["tags"] = False
    return vcenter | {"entities": [entity | {"tags": {}} for entity in vcenter["entities"]]}


def remove_machines(vcenter):
    vcenter["question"] |= {"machine_names": [], "machine_prefix": "", "machine_folders": []}
    return vcenter | {"entities": [entity for entity in vcenter["entities"] if not entity["machine"]]}


def list_faults(value, path=()):
    faults = []
    children = value.items() if isinstance(value, dict) else enumerate(value)
    for key, child in children:
        if isinstance(child, (dict, list)):
            faults += list_faults(child, (*path, key))
        fields = FAULTS.get(path[-1], {}) if path else {}
        if fields and isinstance(child, dict) and fields.keys() <= child.keys():
            faults.append(EvidenceEdit(path[-1], (*path, key), lambda item, fields=fields: item | fields))
    return faults
