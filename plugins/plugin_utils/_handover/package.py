"""Renders and writes the files of a handover."""

from __future__ import annotations

import os
from contextlib import suppress

import jinja2

from ...module_utils._addresses import format_endpoint, get_address_family, is_in_network, parse_network
from .._checks.catalogue import CHECKS
from .._checks.lb.common import format_listen_section
from .._errors import InputError
from .._evidence.model import HostEvidence
from .._observe.channel import LocalChannel
from .._observe.installer_host import InstallerHost
from .._plan import build
from .._plan.model import CONTROLLER, Hosts
from .._plan.sources import find_source_conflicts
from .._plan.variables import Variables
from .._report import files
from .._site.site import Site
from .._site.work_order import LEASE_SECONDS, SERVICE_NAMES
from . import gaps
from .tables import build_tables

PAGE = "handover.html"
_CONFIG_FILES = ("records.zone", "reverse.zone", "windows-dns.ps1", "haproxy.cfg", "nginx.conf", "dhcpd.conf")
_ALL_FILES = (PAGE, "dns.csv", "load-balancer.csv", "dhcp.csv", "firewall.csv", *_CONFIG_FILES)


def build_planned_site(variables: Variables) -> Site:
    """Return a site that has a plan and no evidence. Raise InputError if the plan is incomplete."""
    host = HostEvidence(CONTROLLER)
    install_files = InstallerHost(variables, LocalChannel(), host).read_install_files()
    plan, _ = build.load_plan(install_files, variables.override_values(only=None, skip=None), Hosts(), list(CHECKS))
    if not plan.has_site_checks:
        raise InputError(f"{plan.blocking_error or f'Platform {plan.platform} is not supported'}. Nothing was written.")
    conflicts = find_source_conflicts(plan)
    if conflicts:
        raise InputError(f"Nothing was written, because the inputs contradict each other: {conflicts[0].description}")
    if plan.masters_schedulable and not plan.ingress_nodes and all(node.role != "infra" for node in plan.nodes):
        # The routers can then run on any master or worker, so the ingress pools need them all.
        plan.ingress_nodes = [node.name for node in plan.nodes if node.role in ("master", "worker")] or None
    site = Site(plan, {CONTROLLER: host})
    if missing_inputs := list(gaps.find_missing_inputs(site)):
        raise InputError(f"Nothing was written, because the plan is missing {'; '.join(missing_inputs)}.")
    return site


def render_files(site: Site) -> dict[str, str]:
    """Return the content of each file that this install needs, by file name."""
    work_order = site.work_order
    tables = build_tables(site)
    # Plain Jinja, because Ansible's templating would also evaluate expressions inside the values.
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(os.path.join(os.path.dirname(__file__), "templates")),
        autoescape=jinja2.select_autoescape(["html.j2"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.tests["within"] = is_in_network
    environment.filters.update(endpoint=format_endpoint, network=parse_network)
    listener_by_port = {listener.service.port: listener for listener in reversed(work_order.listeners)}
    values = {
        "plan": site.plan,
        "records": work_order.records,
        "listeners": [listener_by_port[port] for port in SERVICE_NAMES if port in listener_by_port],
        "sections": [
            format_listen_section(site, listener_by_port[port].service)
            for port in SERVICE_NAMES
            if port in listener_by_port
        ],
        "requests": [listener.format_request() for listener in work_order.listeners],
        "service_names": SERVICE_NAMES,
        "subnets": [subnet for subnet in work_order.subnets if get_address_family(subnet.network) == 4],
        "lease_seconds": LEASE_SECONDS,
        "dynamic_count": gaps.count_dynamic_addresses(site),
    }
    omitted_files = []
    if not any(record.type == "PTR" for record in work_order.records):
        omitted_files.append("reverse.zone")
    if not listener_by_port:
        omitted_files += ["haproxy.cfg", "nginx.conf"]
    if not values["subnets"]:
        omitted_files.append("dhcpd.conf")
    config_files = {
        name: environment.get_template(f"{name}.j2").render(values)
        for name in _CONFIG_FILES
        if name not in omitted_files
    }
    page = environment.get_template(f"{PAGE}.j2").render(
        values,
        tables=tables,
        config_files=list(config_files),
        open_points=list(gaps.find_open_points(site)),
        networks=site.known_networks,
    )
    return {PAGE: page, **{table.file: table.format_csv() for table in tables}, **config_files}


def write_files(directory: str, texts: dict[str, str]) -> None:
    """Write `texts` to `directory`, and remove handover files that are no longer needed.

    Raise InputError on failure.
    """
    try:
        for name, text in texts.items():
            files.write_file(directory, name, text)
        for name in _ALL_FILES:
            if name in texts:
                continue
            with suppress(FileNotFoundError):
                os.unlink(os.path.join(directory, name))
    except OSError as error:
        raise InputError(f"Cannot write to {directory}: {error.strerror}. Set preflight_report_dir.") from None
