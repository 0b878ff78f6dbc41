# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Documentation that the editing modules share."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  partial:
    description: If an entry cannot be applied safely, list it in C(refused) and apply the others instead of failing.
    type: bool
    default: false
attributes:
  check_mode:
    description: Computes the change without writing it. The daemon's configuration validator is not run.
    support: full
  diff_mode:
    description: Shows the change, with possible secrets masked.
    support: full
notes:
  - Keys of the result that are not documented here may change.
"""

    TAKE_OVER = r"""
options:
  take_over:
    description:
      - Absolute paths of files to edit although a configuration tool generates them, or although they have changes
        that the daemon has not loaded. Entries that are not absolute paths are ignored.
      - The C(fix_*) roles pass C(preflight_take_over) here.
    type: list
    elements: str
    default: []
"""

    RECORDS = r"""
options:
  records:
    description: The records that should be served.
    type: list
    elements: dict
    default: []
    suboptions:
      name:
        description: The fully qualified name. For a PTR record, this may be the IP address.
        type: str
        required: true
      type:
        description: >-
          The record type. A CNAME can only be removed. A CNAME that conflicts with a requested A or AAAA record is
          replaced.
        type: str
        required: true
        choices: [A, AAAA, PTR, CNAME]
      values:
        description: Its addresses or names. An empty list removes the record.
        type: list
        elements: str
        required: true
      exclusive:
        description: Remove other values of this name and type.
        type: bool
        default: true
      absent:
        description: Values to remove. All other values are then kept, regardless of O(records[].exclusive).
        type: list
        elements: str
        default: []
      zone:
        description:
          - On BIND, the zone to create if no zone contains the name. A new zone shadows all names under it that other
            servers provide. Therefore the default is a zone for only this name. For a PTR record the default is the
            /24 or /64 reverse zone, unless BIND forwards to a private address.
          - With O(records[].absent), a zone of this name or below it is removed once it is empty.
        type: str
"""
