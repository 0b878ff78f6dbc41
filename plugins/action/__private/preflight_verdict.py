"""Fails the play if the published result has a failure message."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ...plugin_utils._ansible import play
from ...plugin_utils._ansible.publishing import load_published_result


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        failure = load_published_result(task_vars or {})["failure"]
        return play.make_failed_result(self, failure) if failure else {"changed": False}
