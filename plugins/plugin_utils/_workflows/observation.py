"""Builds the plan from the variables, and collects or loads its evidence."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Callable

from ...module_utils._models.paths import DaemonPaths
from ...module_utils._probes.environment import read_proxy_settings
from .._checks.catalogue import CHECKS, build_query_plan
from .._errors import InputError
from .._evidence import saved
from .._evidence.model import HostEvidence
from .._evidence.queries import KUBECONFIG
from .._observe import rehearsal
from .._observe.channel import Channel
from .._observe.collector import EvidenceCollector
from .._observe.from_files import FilesChannel
from .._observe.installer_host import InstallerHost, read_local_file
from .._plan import build, kubeconfig, local_files
from .._plan.credentials import Secrets
from .._plan.model import CONTROLLER, FILES, Hosts, Plan
from .._plan.variables import Variables
from .._platforms.catalogue import get_platform_driver
from .._site.site import Site
from .state import RunState


@dataclass
class SiteAccess:
    """The hosts of a site, with the channel and the configured daemon paths of each."""

    hosts: Hosts
    channels: Mapping[str, Channel]
    paths: Mapping[str, DaemonPaths]
    # Shows a progress message to the user.
    print_message: Callable[[str], None] = print


def observe_site(
    variables: Variables,
    hosts: Hosts,
    channels: Mapping[str, Channel],
    paths: Mapping[str, DaemonPaths],
    state: RunState | None = None,
    print_message: Callable[[str], None] = print,
) -> EvidenceCollector:
    """Return a collector with the plan and all evidence that the selected checks require."""
    state = state or RunState()
    variables = state.overrides.apply_to_variables(variables)
    if FILES in hosts.servers:
        files_channel = FilesChannel(local_files.read_local_files(variables))
        channels = {**channels, FILES: files_channel}
        paths = {**paths, FILES: files_channel.paths}
    evidence = {name: HostEvidence(name) for name in channels}
    for name, bmc_results in state.bmc_results.items():
        evidence[name].answers.bmcs = list(bmc_results)
    installer = InstallerHost(variables, channels[hosts.installer], evidence[hosts.installer])
    plan, secrets = load_run_plan(installer, variables, hosts, state)
    options = build_query_plan(Site(plan, evidence), True).options
    if KUBECONFIG in options:
        plan.kubeconfig, secrets.cluster_credentials = kubeconfig.read_kubeconfig(
            plan.inputs.assets.directory,
            f"api.{plan.domain}",
            read_local_file if plan.inputs.host == CONTROLLER else installer.read_file,
        )
    get_platform_driver(plan).complete_plan(plan, secrets, installer, options)
    collector = EvidenceCollector(plan, secrets, channels, paths, evidence)
    collector.collect_evidence(build_query_plan)
    rehearsal.run_rehearsal(Site(plan, evidence), channels, options, print_message)
    environment = evidence[hosts.installer].environment
    if hosts.installer == CONTROLLER and environment and not environment.proxy:
        # become hides the environment in which the user will run the installer.
        evidence[CONTROLLER].environment = read_proxy_settings(include_login_files=False)
    return collector


def load_run_plan(
    installer: InstallerHost, variables: Variables, hosts: Hosts, state: RunState
) -> tuple[Plan, Secrets]:
    """Return the plan and the secrets for the files on `installer`, completed from `state`."""
    plan, secrets = build.load_plan(
        installer.read_install_files(), variables, hosts, list(CHECKS), state.vsphere_credentials
    )
    plan.has_vsphere_admin = state.has_vsphere_admin
    plan.rehearsal_skip_reason = state.rehearsal_skip_reason
    secrets.failed_logins = dict(state.failed_logins)
    return plan, secrets


def load_saved_site(variables: Variables) -> tuple[Site, saved.SavedRun]:
    """Return the site in preflight_evidence, limited to the checks that ran then and are still selected."""
    path = variables.get_path("evidence", "")
    file_path = os.path.join(variables.get_cluster_directory(path), saved.FILE_NAME) if os.path.isdir(path) else path
    run = saved.load_saved_run(file_path)
    checks = [check for check in variables.select_checks(list(CHECKS)) if check in run.plan.checks]
    hosts = run.plan.hosts
    if not {hosts.installer, hosts.disk, *hosts.vantages, *hosts.servers} <= set(run.hosts) or not hosts.vantages:
        raise InputError(f"preflight_evidence: {path} is incomplete: a host of plan.hosts has no entry in hosts.")
    if not checks:
        raise InputError(f"preflight_evidence: {path} contains no evidence for the selected checks.")
    return Site(replace(run.plan, checks=checks), run.hosts), run
