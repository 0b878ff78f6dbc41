"""Sends dynamic updates from the controller."""

from __future__ import annotations

from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.plugins.action import ActionBase

from ..module_utils._addresses import normalize_resolver
from ..module_utils._dns.desired import RECORDS_OPTION, parse_record
from ..module_utils._editing import values
from ..module_utils._editing.module import COMMON_ARGUMENTS, build_module_result
from ..module_utils._editing.result import EditOptions, EditResult
from ..module_utils._module import BadArgumentError
from ..plugin_utils._errors import InputError
from ..plugin_utils._libraries import is_installed, require_libraries

if is_installed("dns.message"):
    from ..plugin_utils._repair.kerberos import KerberosCredentials
    from ..plugin_utils._repair.update import DnsUpdater, build_tsig_key

ARGUMENTS = {
    "server": {"type": "str", "required": True},
    "key_name": {"type": "str"},
    "key_secret": {"type": "str", "no_log": True},
    "principal": {"type": "str"},
    "keytab": {"type": "path"},
    "password": {"type": "str", "no_log": True},
    "key_algorithm": {"type": "str", "default": "hmac-sha256"},
    "ttl": {"type": "int", "default": 300},
    "records": RECORDS_OPTION,
}


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        validation = ArgumentSpecValidator({**ARGUMENTS, **COMMON_ARGUMENTS}).validate(self._task.args)
        if validation.error_messages:
            return {"failed": True, "msg": validation.errors.msg}
        libraries = ["dns.message"]
        if validation.validated_parameters["principal"]:
            libraries.append("gssapi")
        try:
            require_libraries(*libraries)
        except InputError as error:
            return {"failed": True, "msg": str(error)}
        return build_module_result(
            _send_updates, validation.validated_parameters, self._task.check_mode, self._task.diff
        )


def _send_updates(params: dict[str, Any], options: EditOptions) -> list[EditResult]:
    credential_options = {key for key in ("key_name", "key_secret", "principal", "keytab", "password") if params[key]}
    if credential_options == {"key_name", "key_secret"}:
        key = build_tsig_key(params["key_name"], params["key_secret"], params["key_algorithm"])
        updater = DnsUpdater(values.validate_resolver(params["server"]), key, params["ttl"])
    elif credential_options in ({"principal", "keytab"}, {"principal", "password"}):
        credentials = KerberosCredentials(params["principal"], params["keytab"] or "", params["password"] or "")
        updater = DnsUpdater(
            normalize_resolver(params["server"]) or values.validate_name(params["server"]), credentials, params["ttl"]
        )
    else:
        raise BadArgumentError("Give key_name and key_secret, or principal with either keytab or password.")
    return [updater.apply_records(list(map(parse_record, params["records"])), options)]
