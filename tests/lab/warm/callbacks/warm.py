"""Shares the AnsiballZ cache between the playbook runs of one test process, and reduces Ansible's polling."""

import os
from pathlib import Path

from ansible import constants
from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "warm"

    def v2_playbook_on_start(self, playbook):
        Path(constants.DEFAULT_LOCAL_TMP, "ansiballz_cache").symlink_to(os.environ["GROUNDCREW_LAB_CACHE"])
        # At the default of 1 ms, waiting for a task takes a third of a core.
        constants.DEFAULT_INTERNAL_POLL_INTERVAL = 0.02
