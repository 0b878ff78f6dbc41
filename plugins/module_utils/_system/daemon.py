"""State shared by all daemons: the process, its configuration files, and the result of validating them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Optional

from .._parsing.source import (
    AccessDeniedError,
    ConfigError,
    ConfigFiles,
    SourceFile,
    SourceLocation,
    SourceMessage,
    add_confusable_character_hint,
)
from . import commands
from .processes import Process, are_processes_hidden

# Whether the validator accepts the files (None if it could not be run), and its error message.
ValidationResult = tuple[Optional[bool], Optional[SourceMessage]]

_MIN_LOGIN_UID = 1000
_CLOCK_TOLERANCE_SECONDS = 0.05
_DENIED = re.compile(r"permission denied|not permitted|unable to (load|stat|open)|cannot open|can't open", re.I)
# The value may be on the next line.
_SECRET_LINE = re.compile(
    r"(?i)(?:secret|passw(?:or)?d|[_-]pass\b|\bauth(?![\w-])|authorization|bearer|token|(?<![a-z.])key(?![\w-]))"
    r"""(?=["':=]*\s*([^\n]{0,2000}))"""
)
_QUOTED = re.compile(r"(?<!\w)'([^'\s]*)'")
_PLAIN = re.compile(r"[a-z0-9_.*/@-]*(:[\d-]+)?|[\[\]0-9a-f:./]+|\W+|[A-Z_]{1,12}|/.*")
_ENCODED = re.compile(
    r"\b[0-9a-f]{24,}\b|[A-Za-z0-9+/]{20,}={1,2}|\b(?=\w*[A-Z])(?=\w*\d)[A-Za-z0-9+]{24,}\b|(?<=://)[^\s/@]+(?=@)"
)


@dataclass
class DaemonStatus:
    name: str
    # None if other users' processes are not visible.
    running: Optional[bool] = False
    config: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    modified: float = 0.0
    changed_since_start: list[str] = field(default_factory=list)
    # Why the files could not be read, and whether the cause is missing privileges.
    read_error: Optional[SourceMessage] = None
    denied: bool = False
    # The result of the daemon's configuration validator; None if it could not be run.
    accepted: Optional[bool] = None
    validation_error: Optional[SourceMessage] = None
    # Only for offline copies: the files that were not read, and a line that only newer releases reject.
    unused: list[SourceMessage] = field(default_factory=list)
    outdated: Optional[SourceMessage] = None

    JSON_KEYS = {"read_error": "unread", "validation_error": "rejection"}


@dataclass
class DaemonInstance:
    """A daemon on the host, either running or only configured."""

    name: str
    config: list[str]
    files: ConfigFiles
    process: Process | None = None
    # The address family that it serves; 0 for both.
    family: int = 0
    # Command-line arguments that affect the configuration.
    arguments: list[str] = field(default_factory=list)

    @classmethod
    def create_detached(cls, name: str, config: list[str], family: int = 0) -> DaemonInstance:
        """Create an instance for offline copies of the files in `config`. No program is run on them."""
        search_directories = [path if os.path.isdir(path) else os.path.dirname(path) for path in config]
        return cls(name, config, ConfigFiles("", search_directories[0], search_directories), family=family)

    @property
    def is_detached(self) -> bool:
        return bool(self.files.search_directories)

    def copy_without_edits(self) -> DaemonInstance:
        """Return a copy of this instance with an empty file cache and no pending edits."""
        return replace(self, files=ConfigFiles(self.files.root, self.files.directory, self.files.search_directories))

    def read_state_file(self, paths: list[str]) -> SourceFile | None:
        """Read the first readable file in `paths`, such as a lease file, without recording it as configuration."""
        if self.is_detached:
            return None
        for path in paths:
            with suppress(ConfigError):
                return ConfigFiles(self.files.root, self.files.directory).read_file(path)
        return None

    def list_files_changed_since_start(self) -> list[str]:
        """Return the files read so far that were modified after the process started."""
        started = self.process.started + _CLOCK_TOLERANCE_SECONDS if self.process else float("inf")
        return [source.path for source in self.files.sources.values() if source.modified_at > started]

    def get_status(self) -> DaemonStatus:
        running: bool | None
        if self.process:
            running = True
        elif self.is_detached or are_processes_hidden():
            running = None
        else:
            running = False
        return DaemonStatus(self.name, running, [self.files.resolve_path(path) for path in self.config])

    @contextmanager
    def record_reads(self, daemon: DaemonStatus) -> Iterator[None]:
        """Record in `daemon` the files that the `with` block reads, and any ConfigError that it raises."""
        try:
            yield
        except ConfigError as error:
            daemon.read_error = self.sanitize_message(error.source_message)
            daemon.denied = isinstance(error, AccessDeniedError)
        sources = self.files.sources.values()
        daemon.files = [source.path for source in sources]
        daemon.modified = max((source.modified_at for source in sources), default=0.0)
        daemon.changed_since_start = self.list_files_changed_since_start()

    def sanitize_message(self, source_message: SourceMessage, *other_sources: SourceFile) -> SourceMessage:
        """Redact secrets from `source_message`, and add a hint if its line contains a confusable character."""
        message = redact_config_secrets(source_message.message, [*self.files.sources.values(), *other_sources])[:400]
        return add_confusable_character_hint(SourceMessage(source_message.location, message), self.files.sources)

    def run_validator(
        self,
        command: list[str],
        error_pattern: re.Pattern[str],
        timeout: float,
        environment: dict[str, str] | None = None,
    ) -> ValidationResult:
        """Run the validator `command`. `error_pattern` extracts the groups message, file and line from its output."""
        # The host's validator may differ from a container's. On offline copies it could resolve names and load code.
        if self.files.root.startswith("/proc/") or self.is_detached:
            return None, None
        # A configuration can load code, so the files of a login user's process are not validated as root.
        is_untrusted = self.process and os.geteuid() == 0 and _MIN_LOGIN_UID <= self.process.user < 60000
        user = self.process.user if self.process and is_untrusted else None
        directory = self.files.get_host_path(".")
        result = commands.run_command(
            command,
            timeout,
            directory=directory if os.path.isdir(directory) else None,
            environment=environment,
            user=user,
        )
        if result is None or result.status < 0:
            return None, None
        if result.status == 0:
            return True, None
        if (os.geteuid() != 0 or is_untrusted) and _DENIED.search(result.output):
            return None, None
        # HAProxy quotes lines with environment variables expanded, so their values must be redacted too.
        variables = SourceFile("", "\n".join(f"{name} {value}" for name, value in (environment or {}).items()))
        return False, self._parse_validation_error(result.output, error_pattern, variables)

    def _parse_validation_error(
        self, output: str, pattern: re.Pattern[str], *other_sources: SourceFile
    ) -> SourceMessage:
        match = pattern.search(output)
        groups = match.groupdict() if match else {"message": output.strip().rpartition("\n")[2]}
        location = SourceLocation(
            self.files.resolve_path(groups.get("file") or self.config[0]), int(groups.get("line") or 0)
        )
        # Kea repeats the location inside its message.
        message = re.sub(rf" ?\(?{re.escape(str(location))}[:.][\d.-]+[):]", "", groups["message"]).strip()
        return self.sanitize_message(SourceMessage(location, message), *other_sources)


def find_first_existing_path(paths: Iterable[str]) -> str | None:
    """Return the first existing path in `paths`, or else the first one in an inaccessible directory.

    Reading an inaccessible path then reports that privileges are needed.
    """
    inaccessible_path = None
    for path in paths:
        try:
            os.stat(path)
        except PermissionError:
            inaccessible_path = inaccessible_path or path
        except OSError:
            continue
        else:
            return path
    return inaccessible_path


def redact_config_secrets(message: str, sources: Iterable[SourceFile]) -> str:
    """Mask in `message` every value that follows a keyword such as 'password' in `sources`.

    Validators quote the text around a syntax error, which can include a secret.
    """
    secret_words = set()
    for source in sources:
        for match in _SECRET_LINE.finditer(source.text):
            line_prefix = source.text[source.text.rfind("\n", 0, match.start()) + 1 : match.start()]
            if not re.search(r"(?:^|\s)(?:#|//|/?\*)", line_prefix):
                secret_words.update(re.findall(r"""[^\s"';:,{}]{3,}""", match[1]))
    quoted_secrets = [word for word in secret_words if word in message]
    for word in sorted(quoted_secrets, key=len, reverse=True):
        message = re.sub(rf"(?<!\w){re.escape(word)}(?!\w)", "***", message)
    # A typo can separate a secret from its keyword, so also mask quoted words that are not keywords or names.
    message = _QUOTED.sub(lambda match: match[0] if _PLAIN.fullmatch(match[1]) else "'***'", message)
    return _ENCODED.sub("***", message)
