#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Lists and restores the backups of repairs."""

from __future__ import annotations

DOCUMENTATION = r"""
module: backups
short_description: Private to this collection
description: >-
  Reverts the changes in O(undo) or, without that option, describes the host's last run. Use the role C(undo) instead.
version_added: 0.1.0
author: The groundcrew maintainers (!UNKNOWN)
options:
  run: {description: The ID of the run to describe instead of the last one., type: str, default: ""}
  undo: {description: The backup directories of the changes to revert., type: list, elements: str}
  take_over: {description: Paths whose pending changes a reload may activate., type: list, elements: str, default: []}
"""
EXAMPLES = "\n[]  # Only this collection calls it.\n"

from ansible.module_utils.basic import AnsibleModule

from ...module_utils._transaction.undo import describe_detached, undo_detached

ARGUMENTS = {
    "run": {"type": "str", "default": ""},
    "undo": {"type": "list", "elements": "str"},
    "take_over": {"type": "list", "elements": "str", "default": []},
}


def main() -> None:
    module = AnsibleModule(ARGUMENTS, supports_check_mode=True)
    if module.params["undo"] is None:
        result = describe_detached(module.params["run"], module.check_mode, module.params["take_over"])
        result["changed"] = bool(result.get("last_run", {}).get("recovered"))
    else:
        result = undo_detached(module.params["undo"], module.check_mode, module.params["take_over"])
    if result.pop("failed", False):
        module.fail_json(**result)
    module.exit_json(**result)


if __name__ == "__main__":
    main()
