#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Combines the three modules that edit daemon files, because Ansible takes a second to package each module."""

from __future__ import annotations

DOCUMENTATION = r"""
module: daemon_config
short_description: Private to this collection
description: Does the work of C(dns_config), C(dhcp_config) or C(haproxy_config). Use those instead.
version_added: 0.2.0
author: The groundcrew maintainers (!UNKNOWN)
extends_documentation_fragment: groundcrew.openshift._edit
options:
  kind:
    description: The kind of daemon.
    type: str
    required: true
  options:
    description: The options of the public module for that kind.
    type: dict
    required: true
"""
EXAMPLES = "\n[]  # Only this collection calls it.\n"

from collections.abc import Iterable
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ...module_utils._editing.module import run_module
from ...module_utils._editing.result import EditOptions, EditResult
from ...module_utils._module import BadArgumentError
from ...module_utils._transaction.daemon_module import make_change_function
from ...module_utils._transaction.jobs import build_argument_spec

ARGUMENTS = {"kind": {"type": "str", "required": True}, "options": {"type": "dict", "required": True}}


def apply_changes(params: dict[str, Any], options: EditOptions) -> Iterable[EditResult]:
    validation = ArgumentSpecValidator(build_argument_spec(params["kind"])).validate(params["options"])
    if validation.error_messages:
        raise BadArgumentError(validation.errors.msg)
    return make_change_function(params["kind"])({**params, **validation.validated_parameters}, options)


if __name__ == "__main__":
    run_module(ARGUMENTS, apply_changes)
