"""Types and helpers shared by the PXELINUX, GRUB and iPXE interpreters."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._parsing.source import SourceLocation
from . import urls
from .fetching import Fetcher, FetchRequest, FetchResponse
from .firmware import BootLease
from .model import MENU, MISSING, NOT_FETCHED, BootPath, BootStop, BootStopError, FetchResult

MAX_MENU_BYTES = 1 << 20
MAX_FILES = 64
MAX_STEPS = 50_000
MAX_ENTRIES = 1000


@dataclass
class MenuChoice:
    """A menu entry as the loader interprets it. An entry without a kernel boots the local disk."""

    label: str
    # The line that contains the kernel arguments.
    location: SourceLocation
    kernel: str = field(default="", repr=False)
    initrds: list[str] = field(default_factory=list, repr=False)
    arguments: str = field(default="", repr=False)
    # Why the entry fails or cannot be evaluated.
    stop: BootStop | None = None


@dataclass
class Menu:
    # The entry that boots without user input; None if the menu has no timeout.
    default: MenuChoice | None
    # The entries that a user can select.
    choices: list[MenuChoice] = field(default_factory=list)


@dataclass
class BootContext:
    """The state of one machine's simulated boot."""

    fetcher: Fetcher
    boot_path: BootPath
    lease: BootLease
    architecture: str
    follows_redirects: bool = True
    _step_count: int = 0

    def make_request(self, url: str, max_bytes: int) -> FetchRequest:
        return FetchRequest(url, max_bytes, None, self.follows_redirects)

    def fetch(self, url: str, max_bytes: int = MAX_MENU_BYTES, stage: str = MENU) -> FetchResponse:
        response = self.fetcher.fetch(self.make_request(url, max_bytes), self.lease.resolver)
        if response.fetch not in self.boot_path.fetches:
            self.boot_path.fetches.append(response.fetch)
        if response.fetch.outcome == NOT_FETCHED:
            raise BootStopError(
                BootStop(stage, f"{response.fetch.url} was not fetched: {response.fetch.detail}", is_certain=False)
            )
        if len(self.boot_path.fetches) > MAX_FILES:
            raise make_unsupported_error(
                SourceLocation(response.fetch.url), f"the loader requests more than {MAX_FILES} files"
            )
        return response

    def fetch_first(
        self, candidates: list[str], stage: str, failure_reason: str, max_bytes: int = MAX_MENU_BYTES
    ) -> FetchResponse:
        """Fetch the first of `candidates` that is served. Raises BootStopError with `failure_reason` if none is."""
        fetches = []
        for url in candidates:
            response = self.fetch(url, max_bytes, stage)
            if response.is_served:
                return response
            fetches.append(response.fetch)
        raise BootStopError(BootStop(stage, failure_reason, select_significant_fetch(fetches)))

    def count_step(self, location: SourceLocation) -> None:
        self._step_count += 1
        if self._step_count > MAX_STEPS:
            raise make_unsupported_error(location, f"the menu runs more than {MAX_STEPS} commands")

    @property
    def machine_names(self) -> list[str]:
        """The MAC and IP-based file names that PXELINUX and GRUB search for. They first try the unknown UUID."""
        digits = "".join(f"{int(part):02X}" for part in self.lease.offer.address.split("."))
        return [f"01-{self.lease.mac.replace(':', '-')}", *(digits[:length] for length in range(8, 0, -1))]


def select_significant_fetch(fetches: list[FetchResult]) -> FetchResult:
    """Return the first of `fetches` that failed for a reason other than a missing file, or else the first one."""
    return next((fetch for fetch in fetches if fetch.outcome != MISSING), fetches[0])


def decode_menu(response: FetchResponse) -> str:
    if not response.is_complete:
        raise make_unsupported_error(
            SourceLocation(response.fetch.url), f"the file is larger than {MAX_MENU_BYTES >> 20} MiB"
        )
    return response.data.decode("utf-8", "replace")


def make_unsupported_error(location: SourceLocation, reason: str) -> BootStopError:
    return BootStopError(BootStop(MENU, reason, location=location, is_certain=False))


def sanitize_name(word: str) -> str:
    """Return the command or label `word` without any part that could be a secret."""
    return urls.redact_url(word).partition("=")[0][:60]
