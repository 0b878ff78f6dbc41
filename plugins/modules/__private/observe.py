#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Runs all probes and readers for one host in one call."""

from __future__ import annotations

DOCUMENTATION = r"""
module: observe
short_description: Private to this collection
description: Runs the code of the C(*_info) modules in parallel. Use those modules instead.
version_added: 0.1.0
author: The groundcrew maintainers (!UNKNOWN)
options:
  request:
    description: The probes and readers to run, as JSON.
    type: json
    required: true
"""
EXAMPLES = "\n[]  # Only this collection calls it.\n"

from ...module_utils._observer import run_module

if __name__ == "__main__":
    run_module()
