"""Each host of a loop gets its own connection plugin, or the run fails."""

import pytest

from tests.lab.site import NEWEST_CORE

# An instance attribute hides the product's replacement, as if ansible-core had renamed the method.
RENAMING_CALLBACK = """
from ansible.executor.task_executor import TaskExecutor
from ansible.plugins.callback import CallbackBase

initialize = TaskExecutor.__init__
update_connection = TaskExecutor._update_task_connection


def initialize_with_original_method(self, *arguments, **options):
    initialize(self, *arguments, **options)
    self._update_task_connection = update_connection.__get__(self)


TaskExecutor.__init__ = initialize_with_original_method


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_NAME = "renaming"
"""


@pytest.fixture
def environment(site):
    (site.directory / "callbacks").mkdir()
    (site.directory / "callbacks/renaming.py").write_text(RENAMING_CALLBACK)
    return {**NEWEST_CORE, "ANSIBLE_CALLBACK_PLUGINS": str(site.directory / "callbacks")}


def test_server_with_the_controllers_connection_fails_once(site, environment):
    """The controller is the first item of a repair."""
    run = site.remediate(only="lb", environment=environment)
    assert run.status == 2
    assert "connection plugin 'local' for helper, and 'ssh' was expected" in run.output
    assert run.output.count("fatal: ") == 1
    assert run.report is None

    site.inventory["helper"]["ansible_connection"] = "ssh"
    assert "lb.listener" in site.remediate(only="lb", environment=environment).get_ids("pass")
