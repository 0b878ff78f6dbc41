#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Computes edit previews for remedies. Separate from `observe`, so that a healthy site does not load the editors."""

from __future__ import annotations

DOCUMENTATION = r"""
module: draft
short_description: Private to this collection
description: Runs the code of the C(*_config) modules in memory. Use those modules in check mode instead.
version_added: 0.2.0
author: The groundcrew maintainers (!UNKNOWN)
options:
  request:
    description: The edits to preview, as JSON.
    type: json
    required: true
"""
EXAMPLES = "\n[]  # Only this collection calls it.\n"

from ...module_utils._observer import run_module
from ...module_utils._transaction.previews import build_previews

if __name__ == "__main__":
    run_module(build_previews)
