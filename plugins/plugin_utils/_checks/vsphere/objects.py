"""Checks of the vCenter objects that install-config references, and of their tags."""

from __future__ import annotations

import difflib
import shlex
from collections.abc import Iterator
from dataclasses import replace

from ..._evidence.vsphere import CLUSTER, DATACENTER, DATASTORE, FOLDER, HOST, NETWORK, POOL, TAGS, VM
from ..._plan import versions
from ..._site.site import Site
from ..._site.vsphere import ObjectReference, Placement
from ..check import check
from ..config.common import make_config_finding
from ..finding import FAIL, WARN, Causes, Finding, format_list, make_pass_finding, make_skip_finding
from .common import make_vcenter_fix, report_missing_placements
from .needs import has_vcenter, require_inventory

KIND_LABELS = {
    DATACENTER: "datacenter",
    CLUSTER: "cluster",
    DATASTORE: "datastore",
    NETWORK: "network",
    FOLDER: "folder",
    POOL: "resource pool",
    VM: "template",
}
# The running cluster uses these, even if the installer creates no machines.
_ALWAYS_REQUIRED_KINDS = (DATACENTER, DATASTORE, FOLDER)


@check(
    "vsphere.objects",
    title="The objects named in install-config exist in vCenter",
    reason="Fails if a datacenter, cluster, datastore, network, folder, resource pool or template is missing, "
    "ambiguous, or not attached to the cluster's hosts. Warns if it is attached to only some hosts, for a folder that "
    "the installer creates (4.16 and later), and for an object that is unused because the installer creates no "
    "machines.",
    remedy="Correct the name or path; the finding lists similar ones. Names are case-sensitive.",
    requirements=(require_inventory,),
    applies=has_vcenter,
    live=True,
)
def check_objects(site: Site, causes: Causes) -> Iterator[Finding]:
    yield from report_missing_placements(site, causes)
    # Failure domains often share an object, which is reported once.
    reported: set[tuple[str, str]] = set()
    for placement in site.vsphere.placements:
        server = placement.domain.server.label
        results = [_evaluate_reference(site, placement, reference) for reference in placement.references]
        findings = list(filter(None, results))
        yield from [finding for finding in findings if (server, finding.summary) not in reported]
        reported.update((server, finding.summary) for finding in findings)
        if not placement.references:
            yield make_skip_finding(placement.label, "No datacenter is set.")
        elif not findings:
            paths = format_list(reference.matches[0].path for reference in placement.references)
            yield make_pass_finding(placement.label, f"vCenter has {paths}.")


def _evaluate_reference(site: Site, placement: Placement, reference: ObjectReference) -> Finding | None:
    if reference.entity:
        finding = _find_unusable_object(placement, reference)
    elif reference.matches:
        finding = _make_ambiguous_finding(reference)
    else:
        finding = _make_missing_finding(site, placement, reference)
    is_optional = site.plan.method != "ipi" and reference.kind not in _ALWAYS_REQUIRED_KINDS
    if finding and finding.status == FAIL and is_optional:
        return replace(finding, status=WARN)
    return finding


def _make_ambiguous_finding(reference: ObjectReference) -> Finding:
    kind = KIND_LABELS[reference.kind]
    summary = f"The {kind} {reference.value.text} matches several vCenter objects."
    action = "Rename one of them" if reference.kind == NETWORK else "Use one of these full paths"
    paths = format_list(entity.path for entity in reference.matches)
    return make_config_finding(FAIL, reference.value, summary, f"one {kind}", f"{action}: {paths}.")


def _make_missing_finding(site: Site, placement: Placement, reference: ObjectReference) -> Finding:
    kind = KIND_LABELS[reference.kind]
    value = reference.value
    base_name = value.text.lower().rstrip("/").rpartition("/")[2]
    similarity = {
        entity.path: difflib.SequenceMatcher(None, base_name, entity.name.lower()).ratio()
        for entity in placement.list_candidates(reference.kind)
    }
    nearest_paths = sorted(similarity, key=lambda path: -similarity[path])[:3]
    if reference.kind == NETWORK and "/" in value.text:
        nearest_names = format_list(path.rpartition("/")[2] for path in nearest_paths)
        remedy = f"Use the network's name without a path. Nearest: {nearest_names}."
    else:
        remedy = f"Correct {value.path}, or give the account read access to it. Nearest: {format_list(nearest_paths)}."
    summary = f"{placement.domain.server.label} has no {kind} {value.text} that is visible to this account."
    finding = make_config_finding(FAIL, value, summary, f"an existing {kind}", remedy)
    datacenter = placement.get_entity(DATACENTER)
    if reference.kind == FOLDER and datacenter and reference.path.startswith(f"{datacenter.path}/vm/"):
        # A folder with the same name in another case or location suggests a typo, so the fix is on request.
        is_likely_typo = any(similarity[path] == 1 for path in nearest_paths)
        finding.fix = make_vcenter_fix(site, placement, on_request=is_likely_typo, folders=[reference.path])
        finding.remedy = f"Create {reference.path}. Or: {remedy}"
        if (
            site.plan.method == "ipi"
            and site.config.is_version_in(versions.MISSING_FOLDER_CREATED)
            and not site.config.version_assumed
        ):
            return replace(finding, status=WARN, summary=f"{summary} The installer will create it.")
    return finding


def _find_unusable_object(placement: Placement, reference: ObjectReference) -> Finding | None:
    entity = reference.matches[0]
    cluster = placement.get_entity(CLUSTER)
    value = reference.value
    if not entity.accessible:
        summary = f"The datastore {entity.name} is not accessible."
        return make_config_finding(FAIL, value, summary, "an accessible datastore", "Mount it again.")
    if not cluster:
        return None
    visible_hosts = [child for child in placement.get_children(cluster) if child.kind == HOST]
    is_incomplete = cluster.is_partial or any(host.is_partial for host in visible_hosts)
    if is_incomplete or (reference.kind == CLUSTER and not visible_hosts):
        summary = f"This account cannot read the hosts of {cluster.name}, or there are none."
        return make_skip_finding(cluster.path, summary, "Set its permission on the cluster to propagate to children.")
    if reference.kind == CLUSTER and not placement.hosts:
        summary = f"All hosts of {cluster.name} are disconnected or in maintenance mode."
        return make_config_finding(FAIL, value, summary, "a usable host", "Reconnect a host, or exit maintenance mode.")
    if reference.kind == POOL and cluster not in placement.get_ancestry(entity):
        summary = f"This resource pool is not in {cluster.name}."
        return make_config_finding(FAIL, value, summary, f"a resource pool under {cluster.path}")
    detached_hosts = [host.name for host in placement.hosts if entity.id not in host.attached]
    if reference.kind not in (DATASTORE, NETWORK) or (entity.id in cluster.attached and not detached_hosts):
        return None
    kind = KIND_LABELS[reference.kind]
    is_partly_attached = entity.id in cluster.attached and len(detached_hosts) < len(placement.hosts)
    alternatives = [other.name for other in placement.list_candidates(reference.kind) if other.id in cluster.attached]
    hosts = format_list(detached_hosts) if is_partly_attached else f"the hosts of {cluster.name}"
    return make_config_finding(
        WARN if is_partly_attached else FAIL,
        value,
        f"The {kind} {entity.name} is not attached to {hosts}.",
        f"a {kind} attached to all hosts of {cluster.name}",
        f"Attach it, or use one of: {format_list(alternatives)}.",
    )


@check(
    "vsphere.tags",
    title="Each failure domain has its region and zone tags",
    reason="Applies with several failure domains. Fails unless the datacenter has an openshift-region tag and the "
    "cluster has an openshift-zone tag. For a host group, they belong on the cluster and on its hosts. Before 4.19, "
    "they may be on any ancestor of the cluster. Warns if a tag's name differs from the failure domain's value.",
    remedy="Create both tag categories. Attach the region tag to the datacenter and the zone tag to the cluster.",
    requirements=(require_inventory, TAGS),
    applies=lambda site: len(site.vsphere.domains) > 1,
    live=True,
)
def check_tags(site: Site, causes: Causes) -> Iterator[Finding]:
    yield from report_missing_placements(site, causes)
    for placement in site.vsphere.placements:
        error = placement.vcenter.tag_error
        server = placement.domain.server.label
        if error.startswith("HTTP 4"):
            yield make_skip_finding(server, f"vCenter's tag service is missing, or denies this account: {error}.")
        elif error:
            summary = "vCenter's tag service failed."
            yield causes.make_error_or_skip(f"tags:{server}", server, summary, error, "Run again.")
        elif not placement.get_entity(CLUSTER):
            summary = "The failure domain's cluster was not found."
            yield make_skip_finding(placement.label, summary, "See vsphere.objects.")
        elif findings := list(_find_missing_tags(site, placement)):
            yield from findings
        else:
            yield make_pass_finding(placement.label, "The failure domain's region and zone are tagged.")


def _find_missing_tags(site: Site, placement: Placement) -> Iterator[Finding]:
    section = placement.domain.section
    ancestry = placement.get_ancestry(placement.get_entity(CLUSTER))
    cluster = ancestry[0]
    is_host_group = section.get("zoneType").text == "HostGroup"
    if is_host_group:
        hosts = [child for child in placement.get_children(cluster) if child.kind == HOST]
        targets_by_key = {"region": [cluster], "zone": hosts or [cluster]}
    else:
        targets_by_key = {"region": [placement.get_entity(DATACENTER) or cluster], "zone": [cluster]}
    is_strict = is_host_group or site.config.is_version_in(versions.STRICT_TAG_PLACEMENT)
    for key, targets in targets_by_key.items():
        category = f"openshift-{key}"
        value = section.get(key)
        path = targets[0].path
        entities = targets if is_strict else ancestry
        tag_names = [name for entity in entities for name in entity.tags.get(category, [])]
        if value.text in tag_names:
            continue
        actual = f"the tag {format_list(tag_names)}" if tag_names else "no tag"
        command = shlex.join(["govc", "tags.attach", "-c", category, value.text, path])
        is_host_tag = is_host_group and key == "zone"
        yield make_config_finding(
            WARN if tag_names and not is_host_tag else FAIL,
            value,
            f"{path} has {actual} of the category {category}.",
            f"the tag {value.text}",
            f"Create the category and the tag if they do not exist, then:\n{command}",
        )
