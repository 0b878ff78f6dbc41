#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The part of install_config that runs on the host."""

from __future__ import annotations

DOCUMENTATION = r"""
module: install_directory
short_description: Private to this collection
description: Writes the content that the C(install_config) action has computed. Use that action instead.
version_added: 0.1.0
author: The groundcrew maintainers (!UNKNOWN)
options:
  order:
    description: The write request, as JSON.
    type: json
    required: true
"""
EXAMPLES = "\n[]  # Only this collection calls it.\n"

import json

from ansible.module_utils.basic import AnsibleModule

from ...module_utils._install.edit import WriteRequest, execute_write
from ...module_utils._json import from_json, to_json


def main() -> None:
    module = AnsibleModule({"order": {"type": "json", "required": True, "no_log": True}}, supports_check_mode=True)
    request = from_json(WriteRequest, json.loads(module.params["order"]))
    module.exit_json(changed=False, receipt=to_json(execute_write(request)))


if __name__ == "__main__":
    main()
