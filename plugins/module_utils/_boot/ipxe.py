"""Interprets a node's boot scripts as iPXE does."""

from __future__ import annotations

import ipaddress
import re
from dataclasses import dataclass, field
from urllib.parse import quote

from .._parsing.source import SourceLocation
from . import images, loaders, urls
from .fetching import FetchResponse, join_url
from .menus import MAX_FILES, BootContext, Menu, MenuChoice, decode_menu, make_unsupported_error, sanitize_name
from .model import BIOS, KERNEL, MENU, BootStop, BootStopError, FetchResult

# Placeholder for the value of a hardware setting, which cannot be known without the machine.
_UNKNOWN = "\ue000"
_HARDWARE_SETTINGS = (
    "uuid",
    "serial",
    "asset",
    "manufacturer",
    "product",
    "board-serial",
    "busid",
    "chip",
    "memsize",
    "version",
)
_IGNORED_COMMANDS = re.compile(
    r"echo|sleep|dhcp|if(conf|open|close|stat)|route|show|console|colour|cpair|ntp|sync|imgstat|params?|cpuid|ipstat"
    r"|vcreate|imgtrust|imgverify|nslookup|ping|time"
)
_OPTIONS_WITH_VALUE = ("-n", "--name", "-t", "--timeout", "-k", "--key", "-m", "--menu")
_MAX_DEPTH = 16
_MAX_ITERATIONS = 100
_MAX_WORD_LENGTH = 1 << 16


class _BootSelectedError(Exception):
    def __init__(self, choice: MenuChoice) -> None:
        super().__init__()
        self.choice = choice


class _ExitError(Exception):
    def __init__(self, succeeded: bool) -> None:
        super().__init__()
        self.succeeded = succeeded


@dataclass
class _Script:
    url: str = field(repr=False)
    lines: list[tuple[int, list[str]]] = field(repr=False)
    depth: int
    position: int = 0


def load_menu(boot: BootContext, script: FetchResponse) -> Menu:
    """Run `script` once with the default selections, and once more for each selectable menu item."""
    default_run = _Interpreter(boot, [])
    default = default_run.run(script)
    pending_selections = list(default_run.alternatives)
    choices = list[MenuChoice]()
    while pending_selections and len(choices) < MAX_FILES:
        run = _Interpreter(boot, pending_selections.pop(0))
        choices.append(run.run(script))
        pending_selections += run.alternatives
    if default_run.waits_for_input:
        return Menu(None, [default, *choices])
    return Menu(default, [default, *choices] if choices else [])


class _Interpreter:
    def __init__(self, boot: BootContext, forced_selections: list[str]) -> None:
        self.boot = boot
        self.forced_selections = forced_selections
        self.selections = list[str]()
        self.settings = _build_settings(boot)
        self.items: list[str] = []
        self.default_item = ""
        self.waits_for_input = False
        self.alternatives: list[list[str]] = []
        self.selected: MenuChoice | None = None
        self.initrds: dict[str, str] = {}
        self.location = SourceLocation()
        self.failure = BootStop(MENU, "")

    def run(self, script: FetchResponse) -> MenuChoice:
        try:
            if self._run_script(script, 0):
                return MenuChoice(self._label, self.location)
            stop = self.failure
        except _BootSelectedError as selection:
            return selection.choice
        except BootStopError as error:
            stop = error.stop
        return MenuChoice(self._label, self.location, stop=stop)

    @property
    def _label(self) -> str:
        return sanitize_name("".join(self.selections[-1:]))

    def _record_failure(self, reason: str, fetch: FetchResult | None = None) -> bool:
        if fetch or not self.failure.fetch:
            self.failure = BootStop(MENU, reason, fetch, self.location)
        return False

    def _make_loop_error(self) -> BootStopError:
        return BootStopError(
            self.failure
            if self.failure.fetch
            else BootStop(MENU, "the iPXE script has an infinite loop", location=self.location)
        )

    def _run_script(self, response: FetchResponse, depth: int) -> bool:
        script = _Script(response.url, _split_lines(decode_menu(response)), depth)
        execution_counts = dict[int, int]()
        while script.position < len(script.lines):
            line_number, words = script.lines[script.position]
            script.position += 1
            self.location = SourceLocation(response.fetch.url, line_number)
            execution_counts[line_number] = execution_counts.get(line_number, 0) + 1
            if execution_counts[line_number] > _MAX_ITERATIONS or depth > _MAX_DEPTH:
                raise self._make_loop_error()
            self.boot.count_step(self.location)
            try:
                if not self._run_line(words[1:] if words[0][0] == ":" else words, script):
                    return False
            except _ExitError as error:
                return error.succeeded or self._record_failure("the iPXE script exits with an error")
        return True

    def _run_line(self, words: list[str], script: _Script) -> bool:
        """Run the commands in `words` and return the last status. An empty command succeeds, so "a ||" never fails."""
        succeeded = True
        should_run = True
        command = list[str]()
        for word in [*words, "#"]:
            if word not in ("||", "&&", ";") and not word.startswith("#"):
                command.append(word)
                continue
            if should_run:
                succeeded = not command or self._run_command(list(map(self._expand_settings, command)), script)
            if word.startswith("#") or (should_run and succeeded and command[:1] == ["goto"]):
                break
            if word == "||":
                should_run = not succeeded
            elif word == "&&":
                should_run = succeeded
            else:
                should_run = True
            command = []
        return succeeded

    def _expand_settings(self, word: str) -> str:
        """Expand the ${name:type} settings in `word`, innermost first."""
        for _ in range(_MAX_ITERATIONS):
            start = word.rfind("${")
            end = word.find("}", start)
            if start < 0 or end < 0:
                return word
            name, _, kind = word[start + 2 : end].partition(":")
            value = self.settings.get(_normalize_setting_name(name), "")
            if kind == "uristring" and _UNKNOWN not in value:
                value = quote(value, safe=_UNKNOWN)
            elif kind == "hexhyp":
                value = value.replace(":", "-")
            elif kind == "hexraw":
                value = value.replace(":", "")
            word = word[:start] + value + word[end + 1 :]
            if len(word) > _MAX_WORD_LENGTH:
                break
        raise make_unsupported_error(self.location, "this line is too long after variable expansion")

    def _run_command(self, words: list[str], script: _Script) -> bool:
        name, *arguments = words
        if name in ("set", "clear", "inc") and arguments:
            key = _normalize_setting_name(arguments[0].partition(":")[0])
            if name == "inc":
                number = re.fullmatch(r"\d{1,9}", self.settings.get(key, ""))
                self.settings[key] = str(int(number[0]) + 1) if number else "1"
            else:
                self.settings[key] = " ".join(arguments[1:])
        elif name == "isset":
            return any(arguments) or self._record_failure("the iPXE script ends at a failed isset")
        elif name in ("iseq", "goto") and _UNKNOWN in "".join(arguments):
            raise make_unsupported_error(
                self.location, "this line depends on a hardware setting such as the UUID or serial"
            )
        elif name == "iseq":
            return (len(arguments) == 2 and len(set(arguments)) == 1) or self._record_failure(
                "the iPXE script ends at a failed iseq"
            )
        elif name == "goto":
            label = f":{''.join(arguments[:1])}"
            target = next((index for index, (_, words) in enumerate(script.lines) if words[0] == label), None)
            if target is None:
                return self._record_failure(f"the iPXE script has no label {sanitize_name(label)}")
            script.position = target
        elif name in ("menu", "item", "choose", "prompt"):
            return self._run_menu_command(name, arguments)
        elif name in ("kernel", "imgselect", "imgload", "initrd", "imgfetch", "module", "imgargs", "imgfree"):
            self._run_image_command(name, arguments, script)
        elif name in ("chain", "boot", "imgexec"):
            return self._execute_image(_parse_options(arguments)[1], script)
        elif name == "exit":
            raise _ExitError(arguments in ([], ["0"]) or not self.failure.fetch)
        elif name in ("sanboot", "reboot", "poweroff", "shell"):
            raise self._make_exit_error(name, arguments)
        elif not _IGNORED_COMMANDS.fullmatch(name):
            raise make_unsupported_error(self.location, f"the command {sanitize_name(name)} is not supported")
        return True

    def _make_exit_error(self, name: str, arguments: list[str]) -> Exception:
        """Return the exception for the final command `name`. After a failed fetch, it reports that failure."""
        if self.failure.fetch:
            return BootStopError(self.failure)
        if name == "shell" or (name == "sanboot" and any(map(urls.has_scheme, arguments))):
            return make_unsupported_error(self.location, f"the command {name} is not supported")
        return _BootSelectedError(MenuChoice(self._label, self.location))

    def _run_menu_command(self, name: str, arguments: list[str]) -> bool:
        options, words = _parse_options(arguments, ("-d", "--default") if name == "choose" else ())
        has_timeout = options.get("t", "0").strip("0") != ""
        if name == "menu":
            self.items = []
            self.default_item = ""
        elif name == "item" and words and "g" not in options:
            self.items.append(words[0])
            self.default_item = words[0] if "d" in options else self.default_item
        elif name == "prompt":
            self.waits_for_input = self.waits_for_input or not has_timeout
            return not has_timeout or self._record_failure("the iPXE script ends when its prompt times out")
        elif name == "choose":
            if not self.items or not words:
                return self._record_failure("the iPXE menu has no items")
            preferences = (options.get("d"), self.default_item, self.items[0])
            selection = next(item for item in preferences if item in self.items)
            if len(self.selections) < len(self.forced_selections):
                selection = self.forced_selections[len(self.selections)]
            elif len(self.selections) < 2:
                self.waits_for_input = self.waits_for_input or not has_timeout
                self.alternatives += [[*self.selections, item] for item in self.items if item != selection]
            self.selections.append(str(selection))
            self.settings[_normalize_setting_name(words[0])] = str(selection)
        return True

    def _run_image_command(self, name: str, arguments: list[str], script: _Script) -> None:
        """Record an image command without fetching its URL, which may only serve to report the boot to a server."""
        options, words = _parse_options(arguments)
        if name == "imgfree":
            self.initrds = {key: url for key, url in self.initrds.items() if words and key not in words}
            self.selected = self.selected if words else None
        elif name == "imgargs" and self.selected:
            self.selected.arguments = self._strip_unknown_values(" ".join(words[1:]))
            self.selected.location = self.location
        elif name in ("initrd", "imgfetch", "module") and words:
            self.initrds[options.get("n") or urls.get_file_name(words[0])] = join_url(
                script.url, self._strip_unknown_values(words[0])
            )
        elif words:
            url = join_url(script.url, self._strip_unknown_values(words[0]))
            self.selected = MenuChoice("", self.location, url, [], self._strip_unknown_values(" ".join(words[1:])))

    def _strip_unknown_values(self, text: str) -> str:
        if _UNKNOWN in text:
            self.boot.boot_path.uncertainty = (
                f"{self.location} uses the machine's UUID, serial or model, which is unknown"
            )
        return text.replace(_UNKNOWN, "")

    def _execute_image(self, words: list[str], script: _Script) -> bool:
        if words and not (self.selected and urls.get_file_name(self.selected.kernel) == words[0]):
            url = join_url(script.url, self._strip_unknown_values(words[0]))
            if _UNKNOWN in words[0].partition("?")[0]:
                return self._record_failure(
                    "the iPXE script requests a file by UUID, serial or another hardware setting"
                )
            if self.forced_selections and url.split("/")[:3] != script.url.split("/")[:3]:
                raise make_unsupported_error(self.location, "menu items that chain to another server are not supported")
            response = self.boot.fetch(url)
            if not response.is_served:
                return self._record_failure("iPXE cannot load the next script", response.fetch)
            loader = loaders.identify_loader(urls.get_file_name(url), response.data)
            if loader.kind == loaders.SCRIPT:
                self.failure = BootStop(MENU, "")
                return self._run_script(response, script.depth + 1)
            content = images.describe_image(KERNEL, response, lambda start, size: b"").content
            if loader.content or content == "text":
                return self._record_failure(
                    f"iPXE rejects {response.fetch.url}, which is {loader.content or 'text without #!ipxe'}"
                )
            if content != KERNEL:
                raise make_unsupported_error(self.location, f"chain loading {response.fetch.url} is not supported")
            self.selected = MenuChoice("", self.location, url, [], self._strip_unknown_values(" ".join(words[1:])))
        if not self.selected:
            return self._record_failure("the iPXE script runs boot before it loads a kernel")
        self.selected.label = self._label
        self.selected.initrds = list(self.initrds.values())
        raise _BootSelectedError(self.selected)


def _split_lines(text: str) -> list[tuple[int, list[str]]]:
    """Return the line number and words of each non-empty line in `text`, joining backslash continuations."""
    lines = []
    pending = ""
    start = 1
    for line_number, line in enumerate(text.replace("\r\n", "\n").split("\n"), 1):
        if not pending:
            start = line_number
        pending += line
        if pending.endswith("\\"):
            pending = pending[:-1] or " "
            continue
        if pending.split():
            lines.append((start, pending.split()))
        pending = ""
    return lines


def _parse_options(arguments: list[str], with_value: tuple[str, ...] = ()) -> tuple[dict[str, str], list[str]]:
    """Split `arguments` into options, keyed by their first letter, and the positional arguments."""
    options = {}
    words = list(arguments)
    while words and words[0].startswith("-"):
        name, equals, value = words.pop(0).partition("=")
        if name == "--":
            break
        takes_next = name in (*_OPTIONS_WITH_VALUE, *with_value) and not equals and words
        options[name.lstrip("-")[:1]] = words.pop(0) if takes_next else value
    return options, words


def _normalize_setting_name(name: str) -> str:
    return re.sub(r"^(net[0X](\.dhcp)?|smbios|proxydhcp)/", "", name)


def _build_settings(boot: BootContext) -> dict[str, str]:
    lease = boot.lease
    is_bios = boot.boot_path.firmware == BIOS
    settings = lease.offer.settings
    network = lease.offer.network
    return {
        **dict.fromkeys(_HARDWARE_SETTINGS, _UNKNOWN),
        "mac": lease.mac,
        "ip": lease.offer.address,
        "netmask": str(ipaddress.ip_network(network).netmask) if network else "",
        "gateway": next(iter(settings.routers), ""),
        "dns": next(iter(settings.resolvers), ""),
        "hostname": settings.hostname,
        "domain": settings.domain,
        "next-server": lease.boot.next_server,
        "dhcp-server": lease.offer.server,
        "filename": lease.boot.file,
        "ifname": "net0",
        "platform": "pcbios" if is_bios else "efi",
        "buildarch": "i386" if is_bios else boot.architecture.replace("aarch64", "arm64"),
    }
