# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Documentation that the read-only modules share."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  timeout:
    description: Seconds to wait for a response. All requests of one task are sent concurrently.
    type: float
    default: 3
attributes:
  check_mode:
    description: Changes nothing, so it behaves the same in check mode.
    support: full
  diff_mode:
    description: Changes nothing, so it has no diff.
    support: N/A
requirements:
  - Linux with Python 3.9 or newer on the host
notes:
  - Keys of the result that are not documented here may change.
"""
