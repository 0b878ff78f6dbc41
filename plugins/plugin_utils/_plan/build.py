"""Builds the plan from install-config, agent-config and the variables."""

from __future__ import annotations

import secrets
import time

from ...module_utils._addresses import get_address_family, normalize_host_name, remove_duplicates
from ...module_utils._install.directory import InstallFiles
from .._errors import InputError
from . import (
    bmcs,
    cluster_instance,
    endpoints,
    inputs,
    matching,
    merge,
    networks,
    node_list,
    nodes,
    platforms,
    versions,
    vsphere,
)
from .credentials import Secrets
from .model import CONTROLLER, RESOLVERS_VARIABLE, Hosts, Node, Plan, VariableInputs
from .tree import Value
from .variables import Variables
from .vsphere import VcenterCredentials

_DEFAULT_MIN_LEASE = 3600


def load_plan(
    files: InstallFiles,
    variables: Variables,
    hosts: Hosts,
    known_checks: list[str],
    vsphere_override: VcenterCredentials | None = None,
) -> tuple[Plan, Secrets]:
    """Return the plan and the secrets for `files`. Malformed values are omitted; the config checks report them."""
    if not files.install_config:
        hint = (
            " Set preflight_install_config to install-config.yaml or to the install directory." if files.missing else ""
        )
        raise InputError(f"{files.problem}.{hint}")
    parsed_inputs, credentials = inputs.read_inputs(files, files.install_config, files.host or CONTROLLER)
    credentials.vsphere_override = vsphere_override
    return build_plan(parsed_inputs, credentials, files, variables, hosts, known_checks), credentials


def build_plan(
    parsed_inputs: inputs.Inputs,
    credentials: Secrets,
    files: InstallFiles,
    variables: Variables,
    hosts: Hosts,
    known_checks: list[str],
) -> Plan:
    """Return the plan for `parsed_inputs`, and add the credentials in `variables` to `credentials`."""
    config = parsed_inputs.config.root
    agent = parsed_inputs.agent
    base_domain = normalize_host_name(config.get("baseDomain").text) or ""
    name = normalize_host_name(config.get("metadata", "name").text) or ""
    domain = f"{name}.{base_domain}"
    network_lists = networks.read_networks(parsed_inputs.config)
    machine_networks = networks.get_explicit_networks(network_lists[networks.MACHINE])
    # The service network decides between single and dual stack.
    families = remove_duplicates(
        map(get_address_family, networks.get_explicit_networks(network_lists[networks.SERVICE]) or machine_networks[:1])
    )
    platform = platforms.read_platform(config, machine_networks)
    checks = variables.select_checks(known_checks)
    blocking_error = inputs.find_blocking_error(parsed_inputs, name, base_domain, platform.name)
    is_reported_by_checks = {"config.syntax", "config.name"} <= set(checks)
    if blocking_error and not is_reported_by_checks and not _can_run_on_files_only(checks, parsed_inputs):
        raise InputError(f"{blocking_error}.")
    replicas = nodes.get_replica_counts(config)
    master_count = replicas["master"]
    worker_count = replicas["worker"]

    file_hosts = (agent.root.get("hosts").items if agent else []) or platform.hosts
    configured_nodes = nodes.read_hosts(file_hosts, domain, machine_networks, replicas)
    version, version_source = _select_version(variables, files, parsed_inputs)
    is_agent = bool(agent) or files.is_agent or _requires_agent_installer(platform, configured_nodes, version)
    listed_nodes, listed_bmcs = node_list.read_node_list(
        variables.values.get("nodes"), domain, variables.values.get("node_origins") or []
    )
    variable_inputs = VariableInputs(
        nodes=listed_nodes,
        addresses={key: variables.get_addresses(key) for key in endpoints.VARIABLES},
        addressing=variables.get_choice("addressing", ("dhcp", "static")),
    )
    groups = matching.group_declarations(parsed_inputs, variable_inputs.nodes, domain, machine_networks, is_agent)
    planned_nodes, new_nodes = merge.merge_groups(groups, replicas)
    if not families:
        node_families = (get_address_family(node.addresses[0]) for node in planned_nodes if node.addresses)
        families = [next(node_families, 4)]

    addresses = endpoints.merge_addresses(config, platform, variable_inputs.addresses)
    method = _infer_install_method(platform, is_agent, worker_count, [entry.node for entry in listed_nodes])
    needs_api_int = not platform.has_vips or platform.external_dns_records
    static_resolvers = remove_duplicates(
        resolver for node in (*new_nodes, *planned_nodes) for resolver in node.resolvers
    )
    sources = [
        (variables.get_resolvers(), RESOLVERS_VARIABLE),
        (static_resolvers, "their static configuration"),
        (platform.resolvers, "externalDNS"),
    ]
    resolvers, resolvers_source = next((source for source in sources if source[0]), ([], ""))
    skipped = variables.expand_check_ids("skip", known_checks)
    unskipped_areas = {check.partition(".")[0] for check in known_checks if check not in skipped}
    ingress_candidates = [*planned_nodes, *new_nodes] if planned_nodes else []
    ingress_nodes = nodes.resolve_ingress_nodes(variables.get_strings("ingress_nodes"), ingress_candidates)
    plan = Plan(
        name=name,
        base_domain=base_domain,
        platform=platform.name,
        method=method,
        version=version,
        version_source=version_source,
        source=config.location.file,
        families=families,
        machine_networks=machine_networks,
        master_count=master_count,
        worker_count=worker_count,
        masters_schedulable=worker_count == 0 if files.masters_schedulable is None else files.masters_schedulable,
        managed_vips=platform.has_vips and not platform.user_managed_balancer,
        has_vips=platform.has_vips,
        needs_api_int=needs_api_int,
        bootstrap_in_place=bool(config.get("bootstrapInPlace")) and not is_agent,
        nodes=planned_nodes,
        ingress_nodes=ingress_nodes or None,
        addressing=_get_addressing(
            variable_inputs.addressing,
            new_nodes or configured_nodes,
            method,
            0 if new_nodes else master_count + worker_count,
        ),
        api_addresses=addresses[endpoints.API],
        api_int_addresses=addresses[endpoints.API_INT] or addresses[endpoints.API],
        ingress_addresses=addresses[endpoints.INGRESS],
        vips=remove_duplicates(platform.api_vips + platform.ingress_vips),
        resolvers=resolvers,
        resolvers_source=resolvers_source,
        gateways=variables.get_addresses("gateway"),
        phase="installed" if parsed_inputs.nodes_config else variables.get_phase(),
        min_lease_seconds=int(variables.get_seconds("min_lease_seconds", _DEFAULT_MIN_LEASE, 2**32)),
        timeout=variables.get_timeout(),
        checks=checks,
        dhcp_probes_allowed="dhcp" in unskipped_areas,
        registry_probes_allowed="registry" in unskipped_areas,
        hosts=hosts,
        random_label=f"groundcrew-{secrets.token_hex(4)}",
        inputs=parsed_inputs,
        blocking_error=blocking_error,
        explicit_check_ids=variables.expand_check_ids("only", known_checks),
        created_at=time.time(),
        offline=variables.get_bool("offline"),
        release_image=variables.get_release_image() or files.release_image,
        time_servers=variables.get_time_servers(),
        ignition_url=variables.get_ignition_url(),
        disk_path=variables.get_text("disk_path"),
        fingerprints=variables.get_fingerprints(),
        vsphere_accounts=_select_vsphere_accounts(config.get("platform", "vsphere"), credentials),
        ovn_switch=variables.get_text("ovn_switch"),
        ovn_access=variables.get_ovn_access(),
        rehearse=variables.get_bool("rehearse"),
        probe_seconds=variables.get_probe_seconds(),
        take_over=variables.get_take_over_identifiers(),
        new_nodes=new_nodes,
        requested_fixes=[word.lower() for text in variables.get_strings("fix") for word in text.split()],
        boot=variables.get_boot_method(),
        boot_probes_allowed="boot" in unskipped_areas
        and ("dhcp" in unskipped_areas or variables.get_boot_method() == "pxe"),
        variable_inputs=variable_inputs,
    )
    # After the install, the BMC credentials in install-config may be outdated, and using them could lock the accounts.
    plan.bmcs = bmcs.collect_bmcs(groups, plan, listed_bmcs, credentials, include_files=plan.phase != "installed")
    return plan


def _select_vsphere_accounts(section: Value, credentials: Secrets) -> dict[str, vsphere.VcenterAccount]:
    """Return the account for each vCenter in `section`, and store its password in `credentials`."""
    override = credentials.vsphere_override or VcenterCredentials("", "")
    accounts = {}
    for server in vsphere.parse_servers(section):
        selection = vsphere.select_credentials(server.host, credentials.vsphere_credentials.get(server.label), override)
        if selection:
            selected, source = selection
            credentials.vsphere_credentials[server.label] = selected
            # An indentation error can append the password's line to the user name.
            user = selected.user if len(selected.user.split()) == 1 else "the user"
            accounts[server.label] = vsphere.VcenterAccount(user, source)
    return accounts


def _can_run_on_files_only(checks: list[str], parsed_inputs: inputs.Inputs) -> bool:
    """Return whether `checks` can run without the cluster's name and platform."""
    if any(file.parse_error for file in parsed_inputs.files):
        return "config.syntax" in checks
    return all(check_id.startswith(("config.", "assets.")) for check_id in checks)


def _select_version(variables: Variables, files: InstallFiles, parsed_inputs: inputs.Inputs) -> tuple[str, str]:
    """Return the OpenShift version and a description of its source."""
    if variables.get_version():
        version = variables.get_version()
        source = "preflight_version"
    elif parsed_inputs.cluster_instance:
        version = cluster_instance.get_image_set_version(parsed_inputs.cluster_instance)
        source = "clusterImageSetNameRef"
    else:
        version = files.version
        source = files.version_source
    if not version:
        return versions.NEWEST, versions.ASSUMED
    if versions.get_minor_version(version) > versions.get_minor_version(versions.NEWEST):
        source += f"; checked with the rules of {versions.NEWEST}, the newest known"
    return version, source


def _requires_agent_installer(platform: platforms.PlatformSettings, configured_nodes: list[Node], version: str) -> bool:
    """Return whether install-config has a static host and no BMC, which only the agent-based installer accepts."""
    if platform.name != "baremetal" or versions.get_minor_version(version) not in versions.AGENT_READS_HOSTS:
        return False
    return any(node.static for node in configured_nodes) and not any(host.get("bmc") for host in platform.hosts)


def _infer_install_method(
    platform: platforms.PlatformSettings, is_agent: bool, worker_count: int, listed_nodes: list[Node]
) -> str:
    if is_agent:
        return "agent"
    if platform.name in ("none", "external"):
        return "upi"
    has_user_machines = worker_count == 0 or any(node.role == "bootstrap" for node in listed_nodes)
    if platform.name in ("vsphere", "nutanix", "ovirt") and not platform.has_vips and has_user_machines:
        return "upi"
    return "ipi"


def _get_addressing(requested: str, configured_nodes: list[Node], method: str, machine_count: int) -> str:
    """Return dhcp if either `requested` or `configured_nodes` need it, because static omits checks."""
    if not configured_nodes:
        return requested or ("dhcp" if method == "agent" else "")
    are_all_static = sum(node.static for node in configured_nodes) >= max(machine_count, len(configured_nodes))
    return "static" if are_all_static and requested != "dhcp" else "dhcp"
