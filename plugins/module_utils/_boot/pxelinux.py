"""Locates and interprets a node's boot menu as PXELINUX does."""

from __future__ import annotations

import ipaddress
import re
from dataclasses import dataclass, field

from .._parsing.source import SourceLocation
from . import urls
from .fetching import FetchResponse
from .menus import MAX_ENTRIES, BootContext, Menu, MenuChoice, decode_menu, make_unsupported_error, sanitize_name
from .model import BIOS, IPXE, LOADER, MENU, BootStop, BootStopError

_MODULE_DIRECTORIES = ("", "/boot/isolinux/", "/isolinux/", "/boot/syslinux/", "/syslinux/", "/")
_MENU_MODULES = {"menu.c32": ["libutil.c32"], "vesamenu.c32": ["libcom32.c32", "libutil.c32"]}
_KERNEL_KEYWORDS = ("kernel", "linux", "com32", "config", "pxe", "boot", "bss", "fdimage", "comboot", "localboot")
_MAX_DEPTH = 16


@dataclass
class _Label:
    name: str
    location: SourceLocation
    values: dict[str, str] = field(default_factory=dict)
    kind: str = "kernel"


@dataclass
class _Config:
    global_label: _Label
    labels: list[_Label] = field(default_factory=list)
    menu_default: _Label | None = None
    locations: dict[str, SourceLocation] = field(default_factory=dict)

    def get_setting(self, keyword: str) -> str:
        return self.global_label.values.get(keyword, "")


class PxelinuxInterpreter:
    def __init__(self, boot: BootContext, loader: FetchResponse) -> None:
        self.boot = boot
        self.loader = loader
        prefix = boot.lease.boot.path_prefix
        loader_url = urls.parse_url(loader.url)
        self.server = loader_url.host if loader_url else boot.lease.server
        self.directory = urls.get_directory(loader.url)
        if prefix:
            self.directory = (
                prefix if urls.has_scheme(prefix) else urls.build_tftp_url(self.server, prefix.removeprefix("::"))
            )
        version = re.search(rb"PXELINUX (\d)\.", loader.data)
        # Versions before 5 are a single file without modules.
        self.has_modules = not version or int(version[1]) >= 5
        self.paths = [""]

    def load_menu(self) -> Menu:
        boot = self.boot
        if self.has_modules:
            name = "ldlinux.c32" if boot.boot_path.firmware == BIOS else "ldlinux.e64"
            boot.fetch_first(
                [self._resolve_url(directory + name) for directory in _MODULE_DIRECTORIES],
                LOADER,
                f"PXELINUX cannot load {name}",
                1,
            )
        names = [f"pxelinux.cfg/{name}" for name in (*boot.machine_names, "default")]
        names = [*filter(None, [boot.lease.boot.config_file]), *names]
        return self._build_menu(
            boot.fetch_first(list(map(self._resolve_url, names)), MENU, "PXELINUX finds no menu"), 0
        )

    def _resolve_url(self, name: str) -> str:
        if urls.has_scheme(name):
            return name
        host, is_rooted, path = name.partition("::")
        # PXELINUX appends even a name with a leading slash to its directory.
        return urls.build_tftp_url(host or self.server, path) if is_rooted else self.directory + name

    def _build_menu(self, response: FetchResponse, depth: int) -> Menu:
        config = _Config(_Label("", SourceLocation(response.fetch.url)))
        self._read_config(response, config, depth)
        self.paths += [path.rstrip("/") + "/" for path in config.get_setting("path").split()]
        keyword = "ui" if config.get_setting("ui") else "default"
        command = config.get_setting(keyword)
        location = config.locations.get(keyword, config.global_label.location)
        is_menu = urls.get_file_name(next(iter(command.split()), "")) in _MENU_MODULES
        is_interactive = is_menu or _parse_number(config.get_setting("prompt"))
        choices = [self._build_choice(label, config) for label in config.labels] if is_interactive else []
        if is_menu:
            program, *files = command.split()
            self._load_modules(program)
            if files:
                return self._load_next_menu(files[0], location, depth)
            default_name = config.get_setting("default") if keyword == "ui" else ""
            default_label = config.menu_default or _find_label(config, default_name) or next(iter(config.labels), None)
            command = default_label.name if default_label else ""
        if (
            is_interactive
            and not _parse_number(config.get_setting("timeout"))
            and not _parse_number(config.get_setting("totaltimeout"))
        ):
            return Menu(None, choices)
        command = (is_interactive and config.get_setting("ontimeout")) or command
        if not command:
            reason = "PXELINUX finds no DEFAULT or UI directive"
            if response.data.startswith(b"\xef"):
                reason += ", because it reads the byte order mark as part of the first keyword"
            raise BootStopError(BootStop(MENU, reason, location=location))
        name, _, extra_arguments = command.partition(" ")
        label = _find_label(config, name)
        if not label and config.labels and not self.boot.fetch(self._resolve_url(name), 1).is_served:
            raise BootStopError(
                BootStop(MENU, f"{sanitize_name(name)} is neither a LABEL nor a file", location=location)
            )
        label = label or _Label(name, location, {"kernel": name})
        kernel = label.values.get("kernel", "")
        append = label.values.get("append", "").split()
        if label.kind == "config" or (urls.get_file_name(kernel) in _MENU_MODULES and append):
            if label.kind == "config" and append:
                self.directory = self._resolve_url(append[0]).rstrip("/") + "/"
            return self._load_next_menu(kernel if label.kind == "config" else append[0], label.location, depth)
        return Menu(self._build_choice(label, config, extra_arguments), choices)

    def _load_next_menu(self, name: str, location: SourceLocation, depth: int) -> Menu:
        if depth > _MAX_DEPTH:
            raise BootStopError(BootStop(MENU, "the PXELINUX menus load each other in a loop", location=location))
        return self._build_menu(
            self.boot.fetch_first([self._resolve_url(name)], MENU, "PXELINUX cannot load the next menu"), depth + 1
        )

    def _load_modules(self, program: str) -> None:
        dependencies = _MENU_MODULES[urls.get_file_name(program)] if self.has_modules else []
        for name in (program, *dependencies):
            candidates = [self._resolve_url(path + name) for path in self.paths]
            self.boot.fetch_first(candidates, LOADER, f"PXELINUX cannot load {urls.get_file_name(name)}", 1)

    def _read_config(self, response: FetchResponse, config: _Config, depth: int) -> None:
        in_text = False
        for number, line in enumerate(decode_menu(response).split("\n"), 1):
            location = SourceLocation(response.fetch.url, number)
            keyword, value = _split_keyword(line)
            if keyword == "menu":
                keyword, value = _split_keyword(value)
                keyword = keyword if keyword == "include" else f"menu {keyword}"
            if in_text or keyword == "text":
                in_text = keyword != "endtext"
            elif keyword == "include" and value:
                if depth > _MAX_DEPTH:
                    raise make_unsupported_error(location, "the menu files include each other in a loop")
                self.boot.count_step(location)
                included = self.boot.fetch(self._resolve_url(value.split()[0]))
                if included.is_served:
                    self._read_config(included, config, depth + 1)
            elif len(config.labels) > MAX_ENTRIES:
                raise make_unsupported_error(location, f"the menu has more than {MAX_ENTRIES} entries")
            else:
                self.boot.count_step(location)
                _apply_directive(config, keyword, value, location)

    def _build_choice(self, label: _Label, config: _Config, extra_arguments: str = "") -> MenuChoice:
        values = {**config.global_label.values, "kernel": label.name, **label.values}
        choice = MenuChoice(sanitize_name(label.name), label.location)
        kernel = next(iter(values["kernel"].split()), "")
        if label.kind == "localboot" or urls.get_file_name(kernel) in ("chain.c32", "localboot.c32"):
            return choice
        if label.kind not in ("kernel", "linux") or (label.kind == "kernel" and re.search(r"\.(c32|0|efi)$", kernel)):
            choice.stop = make_unsupported_error(
                label.location, f"the program {sanitize_name(kernel)} is not supported"
            ).stop
            return choice
        append = values.get("append", "")
        words = [
            *values["kernel"].split()[1:],
            append if append != "-" else "",
            extra_arguments,
            *self._build_ipappend_arguments(values),
        ]
        choice.kernel = self._resolve_url(kernel)
        choice.arguments = " ".join(filter(None, words))
        initrd = re.search(r"(?:^|\s)initrd=(\S+)", choice.arguments)
        initrd_names = initrd[1] if initrd else values.get("initrd", "")
        choice.initrds = [self._resolve_url(name) for name in initrd_names.split(",") if name]
        is_tftp_only = re.search(rb"PXELINUX \S+ PXE ", self.loader.data) and IPXE not in self.boot.boot_path.loaders
        if is_tftp_only and any(url.startswith("http") for url in (choice.kernel, *choice.initrds)):
            self.boot.boot_path.warnings[LOADER] = (
                "the menu has HTTP URLs, which pxelinux.0 can fetch only if the NIC runs iPXE. Use lpxelinux.0"
            )
        return choice

    def _build_ipappend_arguments(self, values: dict[str, str]) -> list[str]:
        offer = self.boot.lease.offer
        if not _parse_number(values.get("ipappend", "")) & 1 or not offer.network:
            return []
        mask = ipaddress.ip_network(offer.network).netmask
        return [f"ip={offer.address}:{self.server}:{''.join(offer.settings.routers[:1]) or '0.0.0.0'}:{mask}"]


def _split_keyword(line: str) -> tuple[str, str]:
    keyword, value = [*line.strip(" \t\r").split(None, 1), "", ""][:2]
    return keyword.lower(), value


def _apply_directive(config: _Config, keyword: str, value: str, location: SourceLocation) -> None:
    label = config.labels[-1] if config.labels else config.global_label
    if keyword == "label":
        config.labels.append(_Label(next(iter(value.split()), ""), location))
    elif keyword == "menu default":
        config.menu_default = label if config.labels else None
    elif keyword in _KERNEL_KEYWORDS:
        label.kind = keyword
        label.values["kernel"] = value
    elif keyword in ("append", "initrd", "ipappend", "sysappend"):
        label.values[keyword.replace("sys", "ip")] = value
        if keyword == "append" and config.labels:
            label.location = location
    elif keyword in ("default", "ui", "prompt", "timeout", "totaltimeout", "ontimeout", "path"):
        config.global_label.values[keyword] = value
        config.locations[keyword] = location


def _find_label(config: _Config, name: str) -> _Label | None:
    return next((label for label in config.labels if label.name == name), None)


def _parse_number(text: str) -> int:
    digits = re.match(r"\d{1,9}", text)
    return int(digits[0]) if digits else 0
