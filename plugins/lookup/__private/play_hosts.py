# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Selects a playbook's hosts, so that --limit and --tags cannot make it succeed without doing anything."""

from __future__ import annotations

DOCUMENTATION = r"""
name: play_hosts
short_description: Private to this collection's playbooks
description: Takes the playbook's name and its host pattern, and returns the hosts for its play.
author: The groundcrew maintainers (!UNKNOWN)
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NoReturn

from ansible.errors import AnsibleError
from ansible.plugins.lookup import LookupBase

from ...module_utils._system.memory import raise_gc_threshold
from ...plugin_utils._ansible.play import is_run_directly, list_hosts_within_limit
from ...plugin_utils._ansible.publishing import discard_reports
from ...plugin_utils._ansible.task_variables import get_fleet_hosts, load_variables
from ...plugin_utils._errors import InputError

# The other playbooks change servers, so they must not run in full when --tags is meant to restrict them.
_TAGGED_ALWAYS = ("preflight", "diagnose")


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Any = None, **kwargs: Any) -> list[str]:
        playbook, pattern = terms
        raise_gc_threshold()
        if _is_deselected(playbook, variables) and is_run_directly(playbook, variables):
            self._raise_error(f"These tags skip all of {playbook}.yml. Remove --tags and --skip-tags.", variables)
        if not variables.get("ansible_limit") or list_hosts_within_limit(self._loader, variables, pattern):
            return [pattern]
        other_hosts = list_hosts_within_limit(self._loader, variables, "all:localhost")
        if not other_hosts:
            self._raise_error(f"--limit excludes all hosts of {playbook}.yml. Remove it.", variables)
        return other_hosts[:1]  # The play runs on this host only to report the wrong limit and fail.

    def _raise_error(self, message: str, variables: Mapping[str, Any]) -> NoReturn:
        with suppress(InputError):
            discard_reports(load_variables(self._templar, variables), get_fleet_hosts(variables))
        raise AnsibleError(message)


def _is_deselected(playbook: str, variables: Mapping[str, Any]) -> bool:
    selected = set(variables.get("ansible_run_tags") or ())
    skipped = set(variables.get("ansible_skip_tags") or ())
    if playbook in _TAGGED_ALWAYS and not skipped & {"always", "tagged"}:
        return False
    return bool(skipped & {"all", "untagged"} or (selected and not selected & {"all", "untagged"}))
