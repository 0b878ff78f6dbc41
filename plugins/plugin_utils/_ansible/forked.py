"""A channel that keeps one host's Ansible connection in a process of its own.

Ansible runs the items of a loop in one process, one after the other, each with its own host's connection and
become settings. Forking at each item keeps those settings alive, so that the last item can call all hosts at once.
"""

from __future__ import annotations

import json
import os
import re
import signal
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ...module_utils._json import from_json, to_json
from ...module_utils._observer import ObservationRequest, ObservationResponse
from .._observe.channel import HostError
from .._repair.calls import PluginCall
from .._repair.result import RepairResult, parse_repair_result
from .ssh_config import has_keepalive

OBSERVE_MODULE = "groundcrew.openshift.__private.observe"
_PREVIEW_MODULE = "groundcrew.openshift.__private.draft"
_DEFAULT_SSH_TIMEOUT = 10
_KEEPALIVE_SECONDS = 10


def is_local(action: ActionBase) -> bool:
    return bool(action._connection.transport.rpartition(".")[2] == "local")


class ForkedChannel:
    def __init__(self, action: ActionBase, task_vars: dict[str, Any], timeout: float) -> None:
        self.become_failure = ""
        self._pipe, child_pipe = Pipe()
        self._pid = os.fork()
        if self._pid == 0:
            try:
                self._pipe.close()
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
                _serve_requests(child_pipe, _HostWorker(action, task_vars, timeout))
            finally:
                os._exit(0)
        child_pipe.close()

    def call(self, request: ObservationRequest) -> ObservationResponse:
        module = _PREVIEW_MODULE if request.previews else OBSERVE_MODULE
        # A rehearsal is not retried, because a user may have killed it on purpose.
        response = self._call_worker("observe_host", module, json.dumps(to_json(request)), not request.rehearsal)
        return from_json(ObservationResponse, json.loads(response))

    def run_repair(self, call: PluginCall) -> RepairResult:
        try:
            return from_json(
                RepairResult, json.loads(self._call_worker("run_repair", call.plugin, json.dumps(call.arguments)))
            )
        except HostError as error:
            return parse_repair_result({"msg": str(error), "unreachable": True}, check_mode=False)

    def _call_worker(self, method: str, *arguments: object) -> bytes:
        try:
            self._pipe.send((method, *arguments))
            response, failure, self.become_failure = self._pipe.recv()
        except (EOFError, OSError):
            raise HostError("the process that talks to the host died") from None
        if failure:
            raise HostError(failure)
        return bytes(response)

    def close(self) -> None:
        os.kill(self._pid, signal.SIGKILL)
        os.waitpid(self._pid, 0)
        self._pipe.close()


def _serve_requests(pipe: Connection, worker: _HostWorker) -> None:
    while True:
        method, *arguments = pipe.recv()
        try:
            pipe.send((getattr(worker, method)(*arguments), "", worker.become_failure))
        except Exception as error:  # An error must fail only this host.
            pipe.send((None, _summarize_error(str(getattr(error, "message", "") or error) or repr(error)), ""))


class _HostWorker:
    def __init__(self, action: ActionBase, task_vars: dict[str, Any], timeout: float) -> None:
        self.action = action
        self.task_vars = task_vars
        self.connection = action._connection
        self.become_failure = ""
        self._is_connected = False
        # A response may contain install-config, and Ansible prints what modules return at -vvv.
        action._task.no_log = action._play_context.no_log = self.connection._play_context.no_log = True
        Display().verbosity = 0
        # With pipelining, nothing is written to the host's home directory.
        self._set_option("pipelining", True)
        if self._get_option("timeout") == _DEFAULT_SSH_TIMEOUT:
            self._add_ssh_option("ConnectTimeout", int(timeout) + 1)
        # Otherwise a call to a host that stops responding never returns.
        if not has_keepalive(self._get_option):
            self._add_ssh_option("ServerAliveInterval", _KEEPALIVE_SECONDS)

    def _add_ssh_option(self, name: str, value: int) -> None:
        """Add the option `name` unless the user has set it. ssh uses the first value, so it is appended."""
        arguments = self._get_option("ssh_args")
        later_arguments = f"{self._get_option('ssh_common_args')} {self._get_option('ssh_extra_args')}"
        if arguments is not None and name.lower() not in later_arguments.lower():
            self._set_option("ssh_args", f"{arguments} -o {name}={value}")

    def _get_option(self, option: str) -> Any:
        try:
            return self.connection.get_option(option)
        except (KeyError, AnsibleError):
            return None

    def _set_option(self, option: str, value: Any) -> None:
        if self._get_option(option) is not None:
            self.connection.set_option(option, value)

    def observe_host(self, module: str, request: str, may_retry: bool = True) -> bytes:
        """Run `module`. If become fails and `may_retry` is set, retry without pipelining or without become."""
        if not self._is_connected:
            # Interpreter discovery would wait for an unreachable host a second time, and print a warning.
            self.action._low_level_execute_command("true", sudoable=False)
            self._is_connected = True
        try:
            return self._run_module(module, request)
        except (AnsibleError, HostError) as error:
            unreachable = isinstance(error, AnsibleConnectionFailure) and "escalation" not in str(error)
            if unreachable or not self.connection.become or not may_retry:
                raise
            if "tty" in str(error) and self._get_option("pipelining"):
                self._set_option("pipelining", False)
            else:
                self.become_failure = _summarize_error(str(error))
                self.connection.set_become_plugin(None)
            return self.observe_host(module, request)

    def run_repair(self, plugin: str, arguments: str) -> bytes:
        """Run the module or action `plugin` as a task would. It is never retried."""
        parent_action = self.action
        task = parent_action._task
        name = f"groundcrew.openshift.{plugin}"
        task.action = name
        task.args = json.loads(arguments)
        loader = parent_action._shared_loader_obj
        action = loader.action_loader.get(
            name,
            task=task,
            connection=self.connection,
            play_context=parent_action._play_context,
            loader=parent_action._loader,
            templar=parent_action._templar,
            shared_loader_obj=loader,
        )
        try:
            result = (
                action.run(task_vars=self.task_vars)
                if action
                else parent_action._execute_module(task_vars=self.task_vars)
            )
        finally:
            (action or parent_action).cleanup(force=True)
        return json.dumps(to_json(parse_repair_result(result, task.check_mode))).encode()

    def _run_module(self, module: str, request: str) -> bytes:
        try:
            result = self.action._execute_module(module, {"request": request}, task_vars=self.task_vars)
        finally:
            self.action.cleanup(force=True)
        if "response" not in result:
            raise HostError(" ".join(str(result.get(key) or "") for key in ("msg", "module_stderr", "module_stdout")))
        return str.encode(result["response"])


def _summarize_error(message: str) -> str:
    if re.search(r"SyntaxError|requires.{0,30}Python|is not subscriptable|cannot import name 'cache'", message):
        return "its Python is older than 3.9; set ansible_python_interpreter to a newer one"
    if "{" in message:  # A truncated JSON response may contain secrets.
        message = message.partition("{")[0]
    lines = [line.strip() for line in message.splitlines() if line.strip() and "Warning: Permanently" not in line]
    return (lines or ["no reason was given"])[-1][-300:]
