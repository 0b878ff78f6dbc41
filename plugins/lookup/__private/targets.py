# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Lists the hosts to observe for preflight.yml, which then needs no task to detect the play's connection."""

from __future__ import annotations

DOCUMENTATION = r"""
name: targets
short_description: Private to this collection's playbooks
description: Lists the hosts to observe.
author: The groundcrew maintainers (!UNKNOWN)
"""

from typing import Any

from ansible.plugins.lookup import LookupBase

from ...plugin_utils._ansible.play import get_default_connection
from ...plugin_utils._ansible.site_action import build_loop_targets, get_site_hosts


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Any = None, **kwargs: Any) -> list[dict[str, Any]]:
        return build_loop_targets(
            get_site_hosts(self._templar, variables).contacted, get_default_connection(), variables["hostvars"]
        )
