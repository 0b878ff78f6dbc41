"""The catalogue of all checks: builds their query plan and evaluates them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module

from .._evidence.model import FROM_FILES
from .._evidence.queries import DnsQuery, QueryPlan
from .._plan.model import CONTROLLER, FILES, Plan
from .._site.site import Site
from .abbreviations import record_abbreviations
from .access import OFFLINE
from .areas import AREAS, INSTALLER, get_area
from .attribution import NodeIndex
from .check import Check, ObservationContext, Requirement
from .config.syntax import check_syntax
from .finding import ERROR, FIX_AND_RERUN, NOT_APPLICABLE, Causes, Finding, make_skip_finding
from .sources import set_sources

_CHECK_MODULES = [
    import_module(f"..{area_name}.{module_name}", __name__)
    for area_name, area in AREAS.items()
    for module_name in area.module_names
]
CHECKS = {value.id: value for module in _CHECK_MODULES for value in vars(module).values() if isinstance(value, Check)}


def get_responsible_team(check_id: str) -> str:
    """Return the team that must act on the findings of `check_id`."""
    # The IDs of a log diagnosis are not in the catalogue.
    if check_id not in CHECKS:
        return INSTALLER
    return CHECKS[check_id].responsible_team or get_area(check_id).responsible_team


def get_check_steps(check: Check) -> tuple[str, ...]:
    return (check.step,) if check.step else get_area(check.id).steps


def is_check_applicable(check: Check, site: Site) -> bool:
    """Return whether `check` would produce a finding for `site` if it were selected."""
    area = get_area(check.id)
    return area.applies(site.plan) and (not area.can_run(site.plan) or bool(check.applies(site)))


def build_query_plan(site: Site, is_first_round: bool) -> QueryPlan:
    """Expand the requirements of the selected checks, recursively, into the queries of one collection round."""
    plan = site.plan
    check_ids = [check_id for check_id in plan.checks if get_area(check_id).applies(plan)]
    requirements = [requirement for check_id in check_ids for requirement in CHECKS[check_id].requirements]
    options = {requirement for requirement in requirements if isinstance(requirement, str)}
    context = ObservationContext(site, is_first_round, options)
    query_plan = QueryPlan()
    expanded_requirements = set()

    def add_requirement(requirement: Requirement | tuple[str, object]) -> None:
        if isinstance(requirement, tuple):
            query_plan.add_queries(*requirement)
        elif isinstance(requirement, str):
            query_plan.options.add(requirement)
        elif requirement not in expanded_requirements:
            expanded_requirements.add(requirement)
            for dependency in requirement(context):
                add_requirement(dependency)

    if plan.has_site_checks:
        for requirement in requirements:
            add_requirement(requirement)
    return _filter_offline_queries(query_plan, is_first_round) if plan.offline else query_plan


def _filter_offline_queries(query_plan: QueryPlan, is_first_round: bool) -> QueryPlan:
    """Return the part of `query_plan` that can be answered from preflight_files."""
    dns_queries = []
    if not is_first_round:
        for queries in query_plan.queries.values():
            dns_queries += [query for query in queries if isinstance(query, DnsQuery) and query.resolver == FROM_FILES]
    offline_plan = QueryPlan()
    offline_plan.add_queries(CONTROLLER, *dns_queries)
    if FILES in query_plan.queries:
        offline_plan.add_queries(FILES, *query_plan.queries[FILES])
    return offline_plan


def evaluate_checks(site: Site) -> list[Finding]:
    """Run the selected checks on the evidence of `site`, in order and without any I/O."""
    findings = []
    causes = Causes()
    node_index = NodeIndex(site.nodes)
    with record_abbreviations() as abbreviations:
        for check_id in site.plan.checks:
            distinct_findings: dict[tuple[str, ...], Finding] = {}
            for finding in _evaluate_check(CHECKS[check_id], site, causes):
                finding = replace(finding, id=check_id)
                causes.add(finding)
                distinct_findings.setdefault(
                    (finding.status, finding.subject, finding.summary, finding.observed), finding
                )
            findings += set_sources(site, check_id, node_index.assign_nodes(distinct_findings.values(), abbreviations))
    return findings


def _evaluate_check(check: Check, site: Site, causes: Causes) -> Iterator[Finding]:
    plan = site.plan
    area = get_area(check.id)
    if not area.applies(plan):
        if area.explicit_selection_skip and check.id in plan.explicit_check_ids:
            yield make_skip_finding(plan.domain, *area.explicit_selection_skip)
    elif not area.can_run(plan) and check is not check_syntax:
        yield _make_not_run_skip(plan)
    else:
        try:
            yield from _run_rule(check, site, causes)
        except Exception as error:  # A bug in one rule must not abort the other checks.
            yield _make_bug_finding(check, plan, "This check crashed", f"{type(error).__name__}: {error}")


def _run_rule(check: Check, site: Site, causes: Causes) -> Iterator[Finding]:
    if not check.applies(site):
        return
    if check.live and site.plan.offline:
        yield make_skip_finding(site.plan.domain, OFFLINE)
        return
    finding = None
    for finding in check.rule(site, causes):
        if finding is not NOT_APPLICABLE:
            yield finding
    if finding is None:
        yield _make_bug_finding(check, site.plan, "This check applies but returned no finding", "no result")


def _make_bug_finding(check: Check, plan: Plan, description: str, observed: str) -> Finding:
    return Finding(
        ERROR,
        plan.domain,
        f"{description}, which is a bug in groundcrew.openshift.",
        observed=observed,
        remedy=f"Report it. Until then, add {check.id} to preflight_skip.",
    )


def _make_not_run_skip(plan: Plan) -> Finding:
    if plan.blocking_error:
        return make_skip_finding(plan.domain, f"Depends on the error at {plan.blocking_error.location}.", FIX_AND_RERUN)
    summary = f"Platform {plan.platform} is not covered: only install-config and the install directory are checked."
    return make_skip_finding(plan.domain, summary)
