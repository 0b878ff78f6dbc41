#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: log_info
short_description: Count failed connections and other errors in log files, directories and archives
description:
  - Finds each failed connection, with its destination and error, and the lines that match your own patterns.
  - Archives (tar, zip, gzip, bzip2, xz) are streamed, and nothing is written to disk.
  - Anything that looks like a secret is redacted from the excerpts.
version_added: 0.1.0
author: The groundcrew maintainers (!UNKNOWN)
options:
  paths:
    description: Files, directories and archives on the host. Wildcards work.
    type: list
    elements: path
    required: true
  exclude:
    description: Wildcard patterns for files to skip inside directories and archives. They match the end of a path.
    type: list
    elements: str
    default: []
  patterns:
    description: Patterns to search for. Each line is converted to lower case before matching.
    type: list
    elements: dict
    default: []
    suboptions:
      name: {description: The name under which matches are returned in C(sightings)., type: str, required: true}
      phrases:
        description: >-
          The line must contain one of these phrases, as whole words. To match a specific number, use
          O(patterns[].also).
        type: list
        elements: str
        required: true
      also: {description: A regular expression that the line must match too., type: str, default: ""}
      unless: {description: A regular expression that the line must not match., type: str, default: ""}
      group:
        description: Among the patterns with the same group, a line counts only for the first one that it matches.
        type: str
        default: ""
attributes:
  check_mode:
    description: Changes nothing, so it behaves the same in check mode.
    support: full
  diff_mode:
    description: Changes nothing, so it has no diff.
    support: N/A
requirements:
  - Python 3.9 or newer on the host
notes:
  - Keys of the result that are not documented here may change.
"""

EXAMPLES = r"""
- name: Scan the installer's log
  groundcrew.openshift.log_info:
    paths: [/srv/clusters/lab/.openshift_install.log]
    patterns:
      - name: full disk
        phrases: [no space left on device]
  register: logs
"""

RETURN = r"""
sightings:
  description: One entry for each file and each pattern or failed connection in it.
  returned: success
  type: list
  elements: dict
  contains:
    file: {description: The path. A C(!) separates an archive from a path inside it., type: str}
    line: {description: The line number of the last match., type: int}
    count: {description: The number of matching lines., type: int}
    excerpt: {description: The last matching line., type: str}
    pattern: {description: The pattern's name. Empty for a failed connection., type: str}
    dial:
      description: For a failed connection, its C(failure) and, where logged, its C(host), C(address) and C(port).
      type: dict
repeated:
  description: The 20 most frequent error lines at most, with C(count), and the last C(file), C(line) and C(excerpt).
  returned: success
  type: list
  elements: dict
missing:
  description: The paths that match no file.
  returned: success
  type: list
  elements: str
problems:
  description: The files that could not be read completely, each with C(file) and C(message).
  returned: success
  type: list
  elements: dict
"""

import re

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._json import to_json
from ..module_utils._logs.model import LogPattern
from ..module_utils._logs.scan import scan_logs

_PATTERN_SPEC = {
    "name": {"type": "str", "required": True},
    "phrases": {"type": "list", "elements": "str", "required": True},
    **{key: {"type": "str", "default": ""} for key in ("also", "unless", "group")},
}
ARGUMENTS = {
    "paths": {"type": "list", "elements": "path", "required": True},
    "exclude": {"type": "list", "elements": "str", "default": []},
    "patterns": {"type": "list", "elements": "dict", "default": [], "options": _PATTERN_SPEC},
}


def main() -> None:
    module = AnsibleModule(ARGUMENTS, supports_check_mode=True)
    options = module.params
    try:
        result = scan_logs(
            options["paths"], [LogPattern(**pattern) for pattern in options["patterns"]], options["exclude"]
        )
    except (re.error, ValueError) as error:
        module.fail_json(msg=f"patterns: {error}.")
    module.exit_json(changed=False, **to_json(result))


if __name__ == "__main__":
    main()
