#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Recovers from an interrupted run on this host."""

from __future__ import annotations

DOCUMENTATION = r"""
module: recover
short_description: Private to this collection
description: Rolls back an interrupted repair, or completes an interrupted undo. Use the role C(remediate) instead.
version_added: 0.2.0
author: The groundcrew maintainers (!UNKNOWN)
extends_documentation_fragment: groundcrew.openshift._edit
"""
EXAMPLES = "\n[]  # Only this collection calls it.\n"

from ...module_utils._editing.module import run_module
from ...module_utils._transaction.recovery import run_recovery as apply_changes

if __name__ == "__main__":
    run_module({}, apply_changes)
