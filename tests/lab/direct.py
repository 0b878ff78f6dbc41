"""Runs a site's checks and repairs without Ansible, which takes most of a playbook's time.

The readers, probes, rules and editors are the product's, and run on the lab's hosts. A forked process replaces SSH.
Tests of connections, output, exit status and stored files need Site.preflight or Site.remediate.
"""

import ctypes
import json
import os
import traceback
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from multiprocessing import Pipe

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.groundcrew.openshift.plugins.module_utils._editing import backups, module
from ansible_collections.groundcrew.openshift.plugins.module_utils._editing.detach import run_detached
from ansible_collections.groundcrew.openshift.plugins.module_utils._json import from_json, to_json
from ansible_collections.groundcrew.openshift.plugins.module_utils._models.paths import DaemonPaths
from ansible_collections.groundcrew.openshift.plugins.module_utils._observer import (
    ObservationRequest,
    ObservationResponse,
)
from ansible_collections.groundcrew.openshift.plugins.module_utils._transaction import undo
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._observe.channel import LocalChannel
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan import inventory
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan.model import CONTROLLER
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan.variables import Variables
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._repair.result import parse_repair_result
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._report import terminal
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._workflows import check
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._workflows import remediate as remediation
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._workflows.observation import SiteAccess
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._workflows.retire import Retirement
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._workflows.state import RunState

from .network import enter_namespace
from .site import CheckReport

_MODULES = "ansible_collections.groundcrew.openshift.plugins.modules"
_LIBC = ctypes.CDLL(None, use_errno=True)
_LOGIN_ENVIRONMENT = {"HOME": "/var/home/root", "PATH": "/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin"}
_CAP_NET_ADMIN = 12
_CAP_NET_RAW = 13
_CAPABILITY_VERSION_3 = 0x20080522


def run_checks(site, privileged=True, environment=None, **variables):
    """Run the check workflow. `variables` are preflight_* variables without the prefix."""

    def run_workflow(run_variables, access):
        if not privileged:
            _drop_network_capabilities()
        return check.run_checks(run_variables, access, RunState()).report

    return _run_on_controller(site, run_workflow, variables, environment)


def remediate(site, before_change=None, **variables):
    """Run the remediate workflow or, with the variable `retire`, the retire workflow.

    `before_change` is called in each process that changes a server.
    """

    def run_workflow(run_variables, access):
        repairs = remediation.RepairState(backups.generate_run_id(), [])

        def execute_step(result, step):
            call = remediation.build_step_call(result, step, repairs, run_variables, run_variables, access.channels)
            return parse_repair_result(access.channels[step.host].send_request(to_json(call)), False)

        plan_round = Retirement(run_variables).plan_round if "retire" in variables else remediation.plan_repair_round
        return remediation.run_remediation(run_variables, access, RunState(), repairs, execute_step, plan_round).report

    return _run_on_controller(site, run_workflow, variables, before_change=before_change)


def undo_on_host(host, before_change=None):
    """Revert the last run on `host`, and return the module's result."""

    def undo_last_run():
        last_run = undo.recover_and_describe("", check_mode=False)
        if last_run.refusal:
            return {"failed": True, "msg": last_run.refusal}
        return _run_change(
            lambda: {"diff": undo.undo_changes(last_run.backup_directories, check_mode=False)}, before_change
        )

    return run_on_host(host, undo_last_run)


def run_on_host(host, function):
    """Call `function` in a process on `host`, and return its result, which must be JSON-serializable."""
    with _start_host_process(
        host, lambda _: function(), _LOGIN_ENVIRONMENT["HOME"], _LOGIN_ENVIRONMENT
    ) as send_request:
        return send_request("")


def _run_on_controller(site, function, variables, environment=None, before_change=None):
    site.write_inputs(**variables)
    stored_variables = json.loads((site.directory / "variables.json").read_text())
    run_variables = Variables({name.removeprefix("preflight_"): value for name, value in stored_variables.items()})
    hosts = inventory.resolve_hosts(run_variables, {"all": list(site.inventory), **site.groups})
    hosts_by_name = {host.name: host for host in site.hosts}

    def handle_request(request):
        return (
            _run_plugin(request, before_change)
            if "plugin" in request
            else to_json(LocalChannel().call(from_json(ObservationRequest, request)))
        )

    with ExitStack() as stack:
        channels = {
            name: LocalChannel()
            if name == CONTROLLER
            else _ProcessChannel(
                stack.enter_context(
                    _start_host_process(
                        hosts_by_name[name], handle_request, _LOGIN_ENVIRONMENT["HOME"], _LOGIN_ENVIRONMENT
                    )
                )
            )
            for name in hosts.contacted
        }
        access = SiteAccess(hosts, channels, {name: DaemonPaths() for name in channels})
        controller_environment = _LOGIN_ENVIRONMENT | (environment or {})
        run = stack.enter_context(
            _start_host_process(
                site.controller, lambda _: function(run_variables, access), site.directory, controller_environment
            )
        )
        report = run("")
    print(terminal.render_terminal(report))  # pytest shows it when a test fails.
    return CheckReport(report)


class _ProcessChannel:
    become_failure = ""

    def __init__(self, send_request):
        self.send_request = send_request

    def call(self, request):
        return from_json(ObservationResponse, self.send_request(to_json(request)))


def _run_plugin(call, before_change):
    """Run the module that `call` names, with the arguments that the product built."""
    plugin = import_module(f"{_MODULES}.{call['plugin']}")
    validated = ArgumentSpecValidator(getattr(plugin, "ARGUMENTS", {}) | module.COMMON_ARGUMENTS).validate(
        call["arguments"]
    )
    assert validated.error_messages == []
    arguments = validated.validated_parameters
    return _run_change(
        lambda: module.build_module_result(plugin.apply_changes, arguments, check_mode=False, with_diff=False),
        before_change,
    )


def _run_change(function, before_change):
    def run_prepared():
        if before_change:
            before_change()
        return function()

    return run_detached(run_prepared)


@contextmanager
def _start_host_process(host, function, directory, environment):
    """Yield a function that calls `function` in a process on `host`. Requests and results are sent as JSON."""
    parent_pipe, child_pipe = Pipe()
    if not (pid := os.fork()):
        try:
            _enter_host(host, directory, environment)
            # Only a child gets into the host's process namespace.
            if os.fork():
                os.wait()
            else:
                _serve_requests(child_pipe, function)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(0)
    child_pipe.close()

    def send_request(request):
        parent_pipe.send(json.dumps(request))
        if not parent_pipe.poll(600):
            raise TimeoutError(f"{host.name} did not respond within 600 s")
        return json.loads(parent_pipe.recv())

    with parent_pipe:
        try:
            yield send_request
        finally:
            with suppress(BrokenPipeError):
                parent_pipe.send(None)
    os.waitpid(pid, 0)


def _serve_requests(pipe, function):
    while (request := pipe.recv()) is not None:
        pipe.send(json.dumps(function(json.loads(request))))


def _enter_host(host, directory, environment):
    for namespace in [os.open(f"/proc/{host.pid}/ns/{kind}", os.O_RDONLY) for kind in ("net", "uts", "pid", "mnt")]:
        enter_namespace(namespace)
    os.chdir(directory)
    os.environ.clear()
    os.environ.update(environment)


def _drop_network_capabilities():
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0)
    sets = (ctypes.c_uint32 * 6)()
    _call_libc(_LIBC.capget, header, sets)
    sets[0] &= ~(1 << _CAP_NET_ADMIN | 1 << _CAP_NET_RAW)
    _call_libc(_LIBC.capset, header, sets)


def _call_libc(function, *arguments):
    if function(*arguments):
        raise OSError(ctypes.get_errno(), function.__name__)
