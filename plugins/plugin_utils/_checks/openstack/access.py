"""Checks of OpenStack authentication and services."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ....module_utils._http.trust import format_pem
from ..._desired.fix import Fix
from ..._desired.platform import EditNeutron
from ..._evidence import openstack
from ..._evidence.openstack import Cloud
from ..._libraries import format_install_command
from ..._plan import versions
from ..._plan.model import CONTROLLER
from ..._site.site import Site
from ..access import make_probe_error_finding
from ..areas import INSTALLER
from ..check import check
from ..finding import ERROR, FAIL, SKIP, Causes, Finding, format_list, make_pass_finding, make_skip_finding

_LOGIN_KEY = "cloud:login"
_SERVICE_NAMES = {
    "compute": "Nova",
    "network": "Neutron",
    "image": "Glance",
    "block-storage": "Cinder",
    "object-store": "Swift",
}
_TRUST_REMEDY = "Set its CA file in cacert of clouds.yaml, or in OS_CACERT."
_OPERATOR_REMEDY = "Contact the cloud's operator."


def _find_login_failure(site: Site, causes: Causes) -> Finding | None:
    credentials_info = site.plan.cloud_credentials_info
    cloud = site.openstack.cloud
    cloud_name = site.openstack.section.get("cloud").text
    if credentials_info and credentials_info.problem:
        problem = credentials_info.problem
        return Finding(
            FAIL,
            str(problem.location),
            "clouds.yaml contains no usable credentials.",
            expected=f"the cloud {cloud_name}",
            observed=str(problem),
            remedy=f"Correct {problem.location}, or platform.openstack.cloud.",
        )
    if not credentials_info or not cloud:
        probe_error = make_probe_error_finding(causes, site.evidence[site.plan.hosts.installer], "cloud")
        return probe_error or _make_no_credentials_finding(site, cloud_name)
    if not cloud.failure:
        return None
    texts_by_state = {
        openstack.NO_LIBRARY: (
            ERROR,
            "openstacksdk is missing on the controller, or its version is too old.",
            f"Install it:\n{format_install_command('openstack')}",
        ),
        openstack.MISCONFIGURED: (
            FAIL,
            "The credentials are incomplete.",
            "Download clouds.yaml again, and add the password.",
        ),
        openstack.REFUSED: (
            FAIL,
            "Keystone rejects the credentials.",
            "Check the user, the password, the project and their domains.",
        ),
        openstack.UNTRUSTED: (
            FAIL,
            "Keystone's certificate is not trusted, so no credentials were sent.",
            _TRUST_REMEDY,
        ),
    }
    default_texts = (FAIL, "Keystone returned no valid response.", "Check auth_url.")
    status, summary, remedy = texts_by_state.get(cloud.failure.state, default_texts)
    if cloud.failure.state == openstack.UNREACHABLE and site.plan.hosts.installer != CONTROLLER:
        status = ERROR  # The installer host may reach Keystone even though the controller cannot.
    observed = f"{cloud.failure.detail}, with {credentials_info.source}"
    return Finding(status, cloud_name, summary, expected="a token", observed=observed, remedy=remedy)


def _make_no_credentials_finding(site: Site, cloud_name: str) -> Finding:
    credentials_info = site.plan.cloud_credentials_info
    remedy = "Provide clouds.yaml, or the OS_* environment variables."
    if not credentials_info or credentials_info.source or site.plan.phase != "before":
        return make_skip_finding(cloud_name, "No OpenStack credentials are available.", remedy)
    return Finding(
        FAIL,
        cloud_name or "clouds.yaml",
        "No OpenStack credentials were found, so the installer will fail.",
        expected=f"clouds.yaml on {site.plan.hosts.installer}",
        observed="none in the working directory, the install directory, ~/.config/openstack or /etc/openstack; "
        "no OS_CLIENT_CONFIG_FILE or OS_AUTH_URL on the controller",
        remedy=remedy,
    )


def report_access_failure(site: Site, causes: Causes, *parts: str) -> Finding | None:
    """Return the reason why `parts` of the cloud were not read. Only the first affected check gets an error."""
    if login_failure := _find_login_failure(site, causes):
        if login_failure.status != SKIP:
            login_failure = replace(login_failure, status=ERROR, cause_keys=[_LOGIN_KEY])
        return causes.make_dependency_skip(login_failure.subject, _LOGIN_KEY) or login_failure
    cloud = site.openstack.cloud
    for part in parts:
        if not cloud or part not in cloud.part_failures:
            continue
        failure = cloud.part_failures[part]
        service, _, resource = part.partition(":")
        name = _SERVICE_NAMES[service]
        if failure.state == openstack.FORBIDDEN:
            summary = f"{name} does not allow this user to read its {resource.replace('_', ' ')}."
            return make_skip_finding(name, summary, "Request the member role in the project.")
        summary = f"{name} could not be read."
        return causes.make_error_or_skip(f"service:{service}", name, summary, failure.detail, "Run again.")
    return None


def iter_cloud_or_failure(site: Site, causes: Causes, *parts: str) -> Iterator[Cloud | Finding]:
    """Yield the cloud, or the reason why its `parts` were not read. Yield nothing on other platforms."""
    if site.openstack.applies:
        result = report_access_failure(site, causes, *parts) or site.openstack.cloud
        if result:
            yield result


def make_neutron_fix(site: Site, **desired: Any) -> Fix:
    plan = site.plan
    cloud = site.openstack.section.get("cloud").text
    edit = EditNeutron(cloud, plan.inputs.assets.directory, format_pem(plan.authorities), desired)
    return Fix([plan.hosts.installer], [edit])


@check(
    "openstack.auth",
    title="Keystone accepts the credentials",
    reason="Uses the cloud named in install-config from clouds.yaml, or else the OS_* environment variables. Fails if "
    "neither exists, if the cloud is not defined, or if Keystone is unreachable, has an untrusted certificate or "
    "rejects the credentials. Reports the project that the token is scoped to.",
    remedy="Correct clouds.yaml, or the cloud's name in install-config.",
    requirements=(openstack.KEYSTONE,),
    live=True,
    responsible_team=INSTALLER,
)
def check_auth(site: Site, causes: Causes) -> Iterator[Finding]:
    cloud = site.openstack.cloud
    credentials_info = site.plan.cloud_credentials_info
    if failure := _find_login_failure(site, causes):
        yield failure if failure.status == SKIP else replace(failure, cause_keys=[_LOGIN_KEY])
    elif cloud and credentials_info:
        summary = (
            f"{cloud.user} is in the project {cloud.project} ({cloud.project_id}), using {credentials_info.source}."
        )
        yield make_pass_finding(cloud.project, summary)


@check(
    "openstack.services",
    title="The cloud has the services that the install needs",
    reason="Fails without Nova, Neutron, Glance or Cinder, or if Neutron does not support tags. Before 4.10, Swift may "
    "replace Cinder if there are no root volumes. Also fails if Nova or Neutron does not respond. The other services "
    "are only looked up in the service catalog.",
    remedy="Contact the cloud's operator, or choose another region.",
    requirements=(openstack.FLAVORS, openstack.EXTENSIONS),
    live=True,
)
def check_services(site: Site, causes: Causes) -> Iterator[Finding]:
    for cloud in iter_cloud_or_failure(site, causes):
        if isinstance(cloud, Finding):
            yield cloud
            continue
        findings = [
            *_find_missing_services(site, cloud),
            *_find_failing_services(site, causes, cloud),
            *_find_missing_tag_extensions(cloud),
        ]
        yield from findings
        if not findings:
            names = format_list(name for service, name in _SERVICE_NAMES.items() if service in cloud.services)
            yield make_pass_finding(cloud.project, f"The cloud has {names}.")


def _find_missing_services(site: Site, cloud: Cloud) -> Iterator[Finding]:
    has_root_volumes = any(map(site.openstack.get_root_volume_gb, site.openstack.machine_counts))
    needs_cinder = site.config.is_version_in(versions.CINDER_NEEDED) or has_root_volumes
    storage_services = ["block-storage"] if needs_cinder else ["object-store", "block-storage"]
    for alternatives in (["compute"], ["network"], ["image"], storage_services):
        if set(alternatives).isdisjoint(cloud.services):
            name = " or ".join(_SERVICE_NAMES[service] for service in alternatives)
            yield Finding(
                FAIL,
                name,
                f"The cloud has no {name} in this region.",
                expected=name,
                observed=format_list(cloud.services),
                remedy="Check region_name, or contact the cloud's operator.",
                cause_keys=[f"service:{service}" for service in alternatives],
            )


def _find_failing_services(site: Site, causes: Causes, cloud: Cloud) -> Iterator[Finding]:
    for part in (openstack.FLAVORS, openstack.EXTENSIONS):
        service = part.partition(":")[0]
        failure = cloud.part_failures.get(part)
        if failure and failure.state == openstack.FORBIDDEN:
            if finding := report_access_failure(site, causes, part):
                yield finding
        elif failure and service in cloud.services:
            name = _SERVICE_NAMES[service]
            yield Finding(
                FAIL,
                name,
                f"The request to {name} failed.",
                expected="a successful response",
                observed=failure.detail,
                remedy=_TRUST_REMEDY if failure.state == openstack.UNTRUSTED else _OPERATOR_REMEDY,
                cause_keys=[f"service:{service}"],
            )


def _find_missing_tag_extensions(cloud: Cloud) -> Iterator[Finding]:
    required = ["standard-attr-tag"]
    if "subnet" not in cloud.extensions.get("standard-attr-tag", "subnet").lower():
        required += ["tag", "tag-ext"]  # Old Neutron releases need these to tag subnets.
    missing = [alias for alias in required if alias not in cloud.extensions]
    if missing and openstack.EXTENSIONS not in cloud.part_failures:
        yield Finding(
            FAIL,
            "Neutron",
            "Neutron does not support tags, which the installer needs to identify its resources.",
            expected=format_list(required),
            observed=f"missing: {format_list(missing)}",
            remedy=_OPERATOR_REMEDY,
        )
