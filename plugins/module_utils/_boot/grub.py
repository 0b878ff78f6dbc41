"""Locates and interprets a node's boot menu as GRUB does."""

from __future__ import annotations

import operator
import re
from dataclasses import dataclass, field

from .._parsing.source import SourceLocation
from . import loaders, urls
from .fetching import FetchResponse
from .grub_syntax import GrubCommand, expand_word, parse_script
from .menus import (
    MAX_ENTRIES,
    BootContext,
    Menu,
    MenuChoice,
    decode_menu,
    make_unsupported_error,
    sanitize_name,
    select_significant_fetch,
)
from .model import BIOS, IPXE, LOADER, MENU, SERVED, BootStop, BootStopError

_MAX_IMAGE_BYTES = 8 << 20
_MAX_DEPTH = 16
_MAX_LINE_LENGTH = 1 << 16
# Prefixes of common distributions, used if the prefix cannot be read from the binary.
_DEFAULT_PREFIXES = ("/grub", "/boot/grub", "/boot/grub2", "/EFI/redhat", "/EFI/BOOT")
_FEATURES = ("menuentry_id", "menuentry_options", "all_video_module", "timeout_style", "default_font_path")
# Commands that do not affect what boots.
_IGNORED_COMMANDS = re.compile(
    r"insmod|rmmod|echo|export|true|sleep|clear|serial|terminal(_\w+)?|terminfo|loadfont|background_\w+|play|load_video"
    r"|(load|save|list)_env|password(_pbkdf2)?|net_(ls_\w+|bootp|dhcp)|ls\w*|videoinfo|keymap|devicetree|cpuid|boot"
)
_COMPARISONS = {"=": operator.eq, "==": operator.eq, "!=": operator.ne, "<": operator.lt, ">": operator.gt}


@dataclass
class _Entry:
    names: list[str]
    command: GrubCommand
    is_submenu: bool


@dataclass
class _State:
    variables: dict[str, str]
    choice: MenuChoice
    functions: dict[str, list[GrubCommand]] = field(default_factory=dict)
    entries: list[_Entry] = field(default_factory=list)
    depth: int = 0

    def create_child(self, label: str, location: SourceLocation) -> _State:
        return _State(dict(self.variables), MenuChoice(label, location), dict(self.functions), [], self.depth + 1)


class _BootSelectedError(Exception):
    """Raised to stop interpreting once a command has determined what boots."""

    def __init__(self, menu: Menu) -> None:
        super().__init__()
        self.menu = menu


class GrubInterpreter:
    def __init__(self, boot: BootContext, loader: FetchResponse) -> None:
        self.boot = boot
        self.loader = loader
        url = urls.parse_url(loader.url) or urls.ParsedUrl("tftp", boot.lease.server, 69, "")
        response = boot.fetcher.fetch(boot.make_request(loader.url, _MAX_IMAGE_BYTES), boot.lease.resolver)
        self.image = image = boot.fetcher.compute_once(
            ("grub", loader.url), lambda: loaders.parse_grub_image(response.data)
        )
        self.has_http = not image or image.has_http
        ignores_proxy = (
            image and not image.is_red_hat_build and boot.lease.is_from_proxy and IPXE not in boot.boot_path.loaders
        )
        self.server = boot.lease.offer_next_server if ignores_proxy else url.host
        self.device = f"{url.scheme},{self.server}"
        if url.port != urls.DEFAULT_PORTS[url.scheme]:
            self.device += f":{url.port}"
        self.directory = "/" + url.path.rpartition("/")[0].strip("/")
        self.platform = {"x86_64": "x86_64", "aarch64": "arm64"}[boot.architecture], "efi"
        if boot.boot_path.firmware == BIOS:
            self.platform = ("i386", "pc")

    def load_menu(self) -> Menu:
        image = self.image
        if not self.server:
            raise BootStopError(
                BootStop(LOADER, "this GRUB build ignores proxy DHCP, and the DHCP offer has no next-server")
            )
        self.boot.follows_redirects = False
        location = SourceLocation(self.loader.fetch.url)
        state = _State(self._build_variables(image.prefix if image else ""), choice=MenuChoice("", location))
        try:
            self._run_commands(parse_script(image.early_config if image else "", location.file), state)
            if image and image.embedded_config:
                self._run_commands(parse_script(image.embedded_config, location.file), state)
            else:
                response = self._find_config(image, state)
                location = SourceLocation(response.fetch.url)
                self._run_file(response, state)
            return self._build_menu(state, location)
        except _BootSelectedError as selection:
            return selection.menu

    def _build_variables(self, prefix: str) -> dict[str, str]:
        lease = self.boot.lease
        loader_directory = f"({self.device}){self.directory.rstrip('/')}"
        device = re.match(r"\((.*?)\)", prefix)
        variables = {
            "root": device[1] if device else self.device,
            "cmdpath": loader_directory,
            "fw_path": loader_directory,
        }
        if device:
            variables["prefix"] = prefix
        elif prefix:
            variables["prefix"] = f"({self.device}){prefix}"
        else:
            variables["prefix"] = loader_directory
        variables.update(zip(("grub_cpu", "grub_platform"), self.platform))
        variables.update({f"feature_{name}": "y" for name in _FEATURES})
        variables.update(
            net_default_server=self.server, pxe_default_server=self.server, net_default_interface="efinet0"
        )
        settings = lease.offer.settings
        interface_settings = {
            "mac": lease.mac,
            "ip": lease.offer.address,
            "hostname": settings.hostname,
            "domain": settings.domain,
        }
        variables.update(
            {
                f"net_{interface}_{key}": value
                for interface in ("efinet0", "pxe")
                for key, value in interface_settings.items()
            }
        )
        return {**variables, "net_default_mac": lease.mac, "net_default_ip": lease.offer.address}

    def _find_config(self, image: loaders.GrubImage | None, state: _State) -> FetchResponse:
        prefix = state.variables["prefix"]
        loader_directory = state.variables["cmdpath"]
        if image and not image.has_normal:
            self.boot.fetch_first([self._get_module_url("normal", state)], LOADER, "GRUB cannot load normal.mod", 1)
        if image:
            directories = [loader_directory, prefix] if image.is_red_hat_build else [prefix]
        else:
            directories = [loader_directory]
            if loader_directory.endswith("-".join(self.platform)):
                directories.append(loader_directory.rpartition("/")[0])
            self.boot.boot_path.uncertainty = f"the GRUB prefix could not be read from {self.loader.fetch.url}"
        machine_names = self.boot.machine_names if not image or image.searches_by_machine else []
        file_names = [*(f"grub.cfg-{name}" for name in machine_names), "grub.cfg"]
        names = [f"{directory}/{file_name}" for directory in directories for file_name in file_names]
        if not image:
            names += [f"{directory}/grub.cfg" for directory in _DEFAULT_PREFIXES]
        return self.boot.fetch_first([self._resolve_url(name, state) for name in names], MENU, "GRUB finds no menu")

    def _resolve_url(self, name: str, state: _State) -> str:
        """Return the URL of the GRUB path `name`, or an empty string if it is on a local disk."""
        device_match = re.match(r"\((.*?)\)", name)
        device, path = (
            (device_match[1], name[device_match.end() :]) if device_match else (state.variables.get("root", ""), name)
        )
        scheme, *server = device.replace("pxe:", "tftp,").split(",")
        host = ":".join(server) or state.variables.get("net_default_server", "")
        if scheme in ("tftp", "pxe"):
            return urls.build_tftp_url(host, re.sub("/+", "/", path))
        if scheme == "http" and not self.has_http:
            raise BootStopError(
                BootStop(LOADER, "this GRUB build has no HTTP support, and http.mod is not loaded before its first use")
            )
        return f"{scheme}://{host}/{path.lstrip('/')}" if scheme in ("http", "https") else ""

    def _run_file(self, response: FetchResponse, state: _State) -> None:
        commands = self.boot.fetcher.compute_once(
            ("script", response.fetch.url, response.fetch.digest), lambda: _parse_or_return_error(response)
        )
        if isinstance(commands, BootStopError):
            raise commands
        self._run_commands(commands, state)

    def _build_menu(self, state: _State, location: SourceLocation, selector: str | None = None) -> Menu:
        if not state.entries:
            failed = [fetch for fetch in self.boot.boot_path.fetches if fetch.outcome != SERVED]
            did_last_fetch_fail = failed and failed[-1] is self.boot.boot_path.fetches[-1]
            if did_last_fetch_fail:
                raise BootStopError(BootStop(MENU, "GRUB finds no menu", select_significant_fetch(failed)))
            raise BootStopError(BootStop(MENU, "GRUB finds no menu entry and stops at its prompt", location=location))
        name, _, submenu_selector = (state.variables.get("default", "") if selector is None else selector).partition(
            ">"
        )
        default = next(
            (entry for index, entry in enumerate(state.entries) if name in (str(index), *entry.names)), state.entries[0]
        )
        timeout = state.variables.get("timeout", "")
        menu = Menu(None)
        is_hidden = timeout == "0"
        entries = [default] if is_hidden else state.entries
        for entry in entries:
            entry_menu = self._enter_entry(entry, state, submenu_selector if entry is default else "")
            if not is_hidden:
                menu.choices += entry_menu.choices or list(filter(None, [entry_menu.default]))
            if entry is default and timeout.isdigit():
                menu.default = entry_menu.default
        return menu

    def _enter_entry(self, entry: _Entry, parent_state: _State, selector: str) -> Menu:
        location = entry.command.location
        state = parent_state.create_child(sanitize_name(entry.names[0]), location)
        try:
            self._run_commands(entry.command.body, state)
            return self._build_menu(state, location, selector) if entry.is_submenu else Menu(state.choice)
        except _BootSelectedError as selection:
            return selection.menu
        except BootStopError as error:
            return Menu(MenuChoice(sanitize_name(entry.names[0]), location, stop=error.stop))

    def _run_commands(self, commands: list[GrubCommand], state: _State) -> bool:
        succeeded = True
        for command in commands:
            self.boot.count_step(command.location)
            if command.branches:
                branch = next(
                    (body for condition, body in command.branches if self._run_commands(condition, state)), []
                )
                succeeded = self._run_commands(branch, state)
            else:
                words = [expanded for word in command.words for expanded in expand_word(word, state.variables)]
                if sum(map(len, words)) > _MAX_LINE_LENGTH:
                    raise make_unsupported_error(command.location, "this line is too long after variable expansion")
                is_negated = words[:1] == ["!"]
                if is_negated:
                    words = words[1:]
                succeeded = not words or self._run_command(words, command, state) != is_negated
            state.variables["?"] = str(int(not succeeded))
        return succeeded

    def _run_command(self, words: list[str], command: GrubCommand, state: _State) -> bool:
        name, *arguments = words
        choice = state.choice
        location = command.location
        if name == "set" or re.match(r"\w+=", name):
            assignments = arguments if name == "set" else words
            key, _, value = next(iter(assignments), "").partition("=")
            state.variables[key] = value.strip("()") if key == "root" else value
        elif name == "unset" or words == ["insmod", "http"]:
            self._run_unset_or_insmod(name, arguments, state)
        elif name in ("[", "test"):
            return self._evaluate_test(arguments[:-1] if name == "[" else arguments, state, location)
        elif name == "function" and arguments:
            state.functions[arguments[0]] = command.body
        elif name in ("menuentry", "submenu") and arguments:
            if len(state.entries) >= MAX_ENTRIES:
                raise make_unsupported_error(location, f"the menu has more than {MAX_ENTRIES} entries")
            identifiers = re.findall(r"--id[= ](\S+)", " ".join(arguments))
            state.entries.append(_Entry([arguments[0], *identifiers], command, name == "submenu"))
        elif name in state.functions or (name in ("source", ".", "configfile", "normal") and arguments):
            return self._call_function_or_file(words, state, location)
        elif re.fullmatch("(linux|initrd)(efi|16)?", name) and arguments:
            self._load_image(name, arguments, state, location)
        elif name in ("exit", "reboot", "halt", "fwsetup") or (name == "boot" and choice.kernel):
            raise _BootSelectedError(Menu(choice if name == "boot" else MenuChoice(choice.label, location)))
        elif (
            name == "chainloader" and arguments and (arguments[0] == "+1" or not self._resolve_url(arguments[0], state))
        ):
            state.choice = MenuChoice(choice.label, location)
        elif name in ("false", "keystatus") or name.startswith(("search", "\ufeff")):
            # A new machine has no file system to search, and a byte order mark makes any command name unknown.
            return False
        elif not _IGNORED_COMMANDS.fullmatch(name) and name != "normal":
            raise make_unsupported_error(location, f"the command {sanitize_name(name)} is not supported")
        return True

    def _run_unset_or_insmod(self, name: str, arguments: list[str], state: _State) -> None:
        if name == "unset":
            state.variables = {key: value for key, value in state.variables.items() if key not in arguments}
        elif not self.has_http:
            self.has_http = self.boot.fetch(self._get_module_url("http", state), 1).is_served

    def _get_module_url(self, name: str, state: _State) -> str:
        return self._resolve_url(f"{state.variables.get('prefix', '')}/{'-'.join(self.platform)}/{name}.mod", state)

    def _load_image(self, name: str, arguments: list[str], state: _State, location: SourceLocation) -> None:
        is_kernel = name.startswith("linux")
        paths = arguments[:1] if is_kernel else arguments
        files = [self._resolve_url(path, state) for path in paths]
        if not all(files):
            raise make_unsupported_error(location, "this file is on a local disk")
        if is_kernel:
            text = " ".join(f'"{argument}"' if " " in argument else argument for argument in arguments[1:])
            state.choice = MenuChoice(state.choice.label, location, files[0], [], text)
        else:
            state.choice.initrds = files

    def _call_function_or_file(self, words: list[str], state: _State, location: SourceLocation) -> bool:
        if state.depth > _MAX_DEPTH:
            raise BootStopError(
                BootStop(MENU, "GRUB's config files or functions call each other in a loop", location=location)
            )
        state.depth += 1
        try:
            if words[0] in state.functions:
                state.variables.update({str(index): "".join(words[index : index + 1]) for index in range(1, 10)})
                return self._run_commands(state.functions[words[0]], state)
            url = self._resolve_url(words[1], state)
            response = self.boot.fetch(url) if url else None
            if not response or not response.is_served:
                return False
            child_state = state if words[0] in ("source", ".") else state.create_child("", location)
            if child_state is not state:
                child_state.variables.pop("default", None)
                child_state.variables.pop("timeout", None)
            self._run_file(response, child_state)
            if child_state is not state and child_state.entries:
                raise _BootSelectedError(self._build_menu(child_state, SourceLocation(response.fetch.url)))
            return True
        finally:
            state.depth -= 1

    def _evaluate_test(self, words: list[str], state: _State, location: SourceLocation) -> bool:
        for joiner, combine in (("-o", any), ("-a", all)):
            if joiner in words:
                operands: list[list[str]] = [[]]
                for word in words:
                    if word == joiner:
                        operands.append([])
                    else:
                        operands[-1].append(word)
                if words[0] == joiner:
                    del operands[0]
                return combine(self._evaluate_test(operand, state, location) for operand in operands)
        if len(words) == 3 and words[1] in _COMPARISONS:
            return bool(_COMPARISONS[words[1]](words[0], words[2]))
        if words[:1] == ["!"] and len(words) < 5:
            return not self._evaluate_test(words[1:], state, location)
        if len(words) == 2 and words[0] in ("-n", "-z"):
            return bool(words[1]) == (words[0] == "-n")
        if len(words) == 2 and words[0] in ("-e", "-f", "-s", "-d"):
            # File tests need a directory listing, which GRUB's network protocols do not support.
            return False
        if len(words) > 1:
            raise make_unsupported_error(location, "this test expression is not supported")
        return any(words)


def _parse_or_return_error(response: FetchResponse) -> list[GrubCommand] | BootStopError:
    try:
        return parse_script(decode_menu(response), response.fetch.url)
    except BootStopError as error:
        return error
