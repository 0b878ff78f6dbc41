"""The base class of the actions that call modules on the task's host."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ansible.errors import AnsibleError
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ...module_utils._editing.module import COMMON_ARGUMENTS, ChangeFunction, build_module_result
from ...module_utils._editing.workspace import UnsafeEditError
from ...module_utils._install.directory import InstallFile, read_install_directory
from ...module_utils._json import from_json, to_json
from ...module_utils._observer import ObservationRequest, ObservationResponse
from ...module_utils._parsing.source import SourceLocation
from .._errors import InputError
from .._observe.channel import HostError
from .._repair.result import format_module_error
from .forked import OBSERVE_MODULE


class HostAction(ActionBase):
    _supports_check_mode = True
    task_vars: dict[str, Any]

    def run_edit(self, arguments: dict[str, Any], change: ChangeFunction) -> dict[str, Any]:
        """Validate the task's options against `arguments`, run `change` on the controller, and return its result."""
        validation = ArgumentSpecValidator({**arguments, **COMMON_ARGUMENTS}).validate(self._task.args)
        if validation.error_messages:
            return {"failed": True, "msg": validation.errors.msg}
        try:
            return build_module_result(change, validation.validated_parameters, self._task.check_mode, self._task.diff)
        except (HostError, InputError) as error:
            # The host's output may contain part of a file.
            return {"failed": True, "msg": str(error).partition("{")[0]}

    def run_module(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """Return the result of the module `name`. Raise HostError if it fails."""
        try:
            result: dict[str, Any] = self._execute_module(name, arguments, task_vars=self.task_vars)
        except AnsibleError as error:
            raise HostError(error.message) from None
        if result.get("failed") or result.get("rc"):
            raise HostError(format_module_error(result))
        return result

    def observe_host(self, request: ObservationRequest) -> ObservationResponse:
        result = self.run_module(OBSERVE_MODULE, {"request": json.dumps(to_json(request))})
        response = from_json(ObservationResponse, json.loads(result["response"]))
        if response.errors:
            raise HostError("; ".join(response.errors.values()))
        return response

    @contextmanager
    def suppress_logging(self) -> Iterator[None]:
        """Set no_log temporarily, because Ansible prints a module's arguments and result at -vvv."""
        contexts = (self._task, self._play_context, self._connection._play_context)
        previous_values = [context.no_log for context in contexts]
        verbosity = Display().verbosity
        for context in contexts:
            context.no_log = True
        Display().verbosity = 0
        try:
            yield
        finally:
            for context, previous_value in zip(contexts, previous_values):
                context.no_log = previous_value
            Display().verbosity = verbosity

    def read_install_config(self, path: str, on_controller: bool) -> InstallFile:
        """Read install-config at `path` on the controller or the task's host. Raises UnsafeEditError."""
        files = (
            read_install_directory(path)
            if on_controller
            else self.observe_host(ObservationRequest(install_directory=path)).install_directory
        )
        if not files or not files.install_config:
            raise UnsafeEditError(SourceLocation(), files.problem if files else f"{path} cannot be read")
        return files.install_config
