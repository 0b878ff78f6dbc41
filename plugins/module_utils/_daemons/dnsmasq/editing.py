"""The base class of dnsmasq's DNS and DHCP editors."""

from __future__ import annotations

import os
from dataclasses import replace
from fnmatch import fnmatchcase

from ..._addresses import is_in_network
from ..._editing.editor import VALIDATOR_TIMEOUT_SECONDS, Editor
from ..._editing.workspace import Splice, UnsafeEditError, append_lines, get_indent, insert_lines_after, remove_span
from ..._parsing.source import SourceFile, SourceLocation, Token
from ..._system.daemon import ValidationResult
from ..._system.network import list_local_addresses
from . import reader, syntax
from .syntax import Option

_INCLUDE_OPTIONS = ("conf-file", "conf-dir", "dhcp-hostsfile", "dhcp-hostsdir", "dhcp-optsfile", "dhcp-optsdir")


class DnsmasqEditor(Editor):
    options: list[Option]

    def load_config(self) -> None:
        self.options = syntax.load_options(self.files, self.instance.arguments)
        for option in self.options:
            if option.name == "conf-script":
                raise UnsafeEditError(option.location, "conf-script can add options, and is not evaluated")

    def _list_config_paths(self) -> list[str]:
        """Return the file of each name=value option, in load order."""
        return [option.location.file for option in self.options if option.token and not option.is_bare_value]

    def needs_new_process(self) -> bool:
        # dnsmasq rereads only hosts files and files of bare values on SIGHUP.
        self.load_config()
        config_paths = set(self._list_config_paths())
        return any(source.path in config_paths for source in self.files.list_changed_sources())

    def validate_current_files(self) -> ValidationResult:
        return reader.run_validator(self.instance, self.instance.arguments, VALIDATOR_TIMEOUT_SECONDS)

    def validate_edited_files(self) -> ValidationResult:
        self.load_config()
        changed_paths = [source.path for source in self.files.list_changed_sources()]
        lines = []
        for option in self.options:
            if not option.token or option.name in _INCLUDE_OPTIONS:
                continue
            if not option.is_bare_value:
                lines.append(option.token.text)
            elif option.location.file in changed_paths:
                lines.append(f"{option.name}={option.value}")
        with self.stage_for_validation(changed_paths[0], "".join(f"{line}\n" for line in lines)) as staged_path:
            return reader.run_validator(self.instance, [f"--conf-file={staged_path}"], VALIDATOR_TIMEOUT_SECONDS)

    def build_listen_edits(self, network: str) -> list[Splice]:
        """Make dnsmasq listen on this host's interface in `network`; if it is not running yet, only on that one."""
        self.load_config()
        local = next((local for local in list_local_addresses() if is_in_network(local.address, network)), None)
        if local is None:
            return []
        for option in self.options:
            if option.name in ("except-interface", "no-dhcp-interface") and local.interface in option.fields:
                raise UnsafeEditError(option.location, f"{option.name} excludes the interface {local.interface}")
        listen_options = [option for option in self.options if option.name in ("interface", "listen-address")]
        fields = [field for option in listen_options for field in option.fields]
        if local.address in fields or any(fnmatchcase(local.interface, field) for field in fields):
            return []
        if listen_options:
            return [self.insert_options(listen_options[-1], "interface", [local.interface])]
        if self.instance.process:
            return []
        splice = self.insert_options(None, "interface", [local.interface])
        if not any(option.name in ("bind-interfaces", "bind-dynamic") for option in self.options):
            # A socket on the wildcard address would conflict with systemd-resolved.
            splice = replace(splice, text=splice.text.replace("interface=", "bind-dynamic\ninterface=", 1))
        return [splice]

    def _locate_option(self, option: Option) -> tuple[SourceFile, Token]:
        if option.token is None:
            raise UnsafeEditError(option.location, f"{option.name} is not set in a file")
        return self.files.read_file(option.location.file), option.token

    def replace_value(self, option: Option, value: str) -> Splice:
        source, token = self._locate_option(option)
        return Splice(source, token.end - len(option.value), token.end, value)

    def remove_option(self, option: Option) -> Splice:
        source, token = self._locate_option(option)
        return remove_span(source, token.start, token.end)

    def insert_options(self, anchor: Option | None, name: str, values: list[str]) -> Splice:
        """Add the option `name` for each of `values`, below `anchor` or else at the end of the last file."""
        if anchor and anchor.token and (not anchor.is_bare_value or anchor.name == name):
            source, token = self._locate_option(anchor)
            prefix = get_indent(source, token)
            if not anchor.is_bare_value:
                prefix += f"{name}="
            return insert_lines_after(source, token.end, [prefix + value for value in values])
        return append_lines(self._find_last_config_file(), [f"{name}={value}" for value in values])

    def _find_last_config_file(self) -> SourceFile:
        config_paths = self._list_config_paths()
        if config_paths:
            return self.files.read_file(config_paths[-1])
        for path in self.files.sources:
            if path != os.devnull:
                return self.files.read_file(path)
        message = "dnsmasq loads no configuration file to which an option could be added"
        raise UnsafeEditError(SourceLocation(self.instance.config[0]), message)
