"""Maps URLs to files on the boot server, and finds the permissions that prevent the server from reading them."""

from __future__ import annotations

import glob
import os
import re
import stat
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote

from .._addresses import remove_duplicates
from .._editing import disk
from .._firewall import selinux
from .._install import ignition
from .._system import processes
from .._system.processes import read_or_empty
from . import urls

# evidence.json stores this value, so it must never change.
PARTIAL_CONTENT = "a part"
_MAX_COMPARED_BYTES = 32 << 20
_PATH_VALUE = r"""[ \t]+["']?(/[^\s"';]*)"""
# Per protocol: process names, configuration files, and a pattern for the root directory in those files or in argv.
_TFTP = (
    ("dnsmasq", "in.tftpd", "atftpd"),
    ("/etc/dnsmasq.conf", "/etc/dnsmasq.d/*", "/etc/default/tftpd-hpa", "/etc/xinetd.d/tftp",
     "/etc/systemd/system/tftp*.service", "/etc/systemd/system/tftp*.service.d/*",
     "/usr/lib/systemd/system/tftp.service"),
    r"""(?:tftp-root=|TFTP_DIRECTORY=["']?|(?:in\.tftpd|atftpd|server_args)\b[^\n]*[ \t])()(/[^\s"',]*)""",
)  # fmt: skip
_HTTP = (
    ("nginx", "httpd", "apache2", "matchbox", "lighttpd", "python", "python3"),
    ("/etc/nginx/**/*", "/etc/httpd/conf*/*.conf", "/etc/apache2/*-enabled/*", "/etc/lighttpd/lighttpd.conf"),
    rf"""(?i)(?:\b(?:root|DocumentRoot|--directory|-d)|\bAlias{_PATH_VALUE}|\blocation{_PATH_VALUE}\s*\{{[^{{}}]*?\balias){_PATH_VALUE}""",
)
_MAC_MENU = re.compile(r"(.*/(?:grub\.cfg-)?)01(?:-[0-9a-f]{2}){6}")
_UUID_GLOB = "-".join("[0-9a-fA-F]" * length for length in (8, 4, 4, 4, 12))
_DEFAULT_ROOTS = {
    "tftp": ("/var/lib/tftpboot", "/srv/tftp", "/tftpboot"),
    "http": ("/var/www/html", "/usr/share/nginx/html"),
}
# The SELinux types that the default policy lets HTTP and TFTP servers read.
_SERVED_LABELS = re.compile(r":(httpd_\w+|public_content_\w+|tftpdir_\w+|cobbler_\w+|container_file_t|usr_t):")


@dataclass
class ServedFilesQuery:
    """Maps each URL of this host to the digest of its content, PARTIAL_CONTENT, or "" if the fetch failed."""

    urls: dict[str, str]


@dataclass
class ServedFile:
    url: str
    path: str
    exists: bool = False
    mode: int = 0
    # The file's SELinux label, if SELinux is enforcing and no server may read that label.
    wrong_label: str = ""
    # A parent directory without execute permission for others.
    inaccessible_directory: str = ""
    # The file is an Ignition config with more than references to other configs.
    may_contain_keys: bool = False
    # For a menu named after a MAC: the path of a menu in the same directory that is named after a UUID.
    uuid_menu: str = ""

    JSON_KEYS = {"inaccessible_directory": "closed_folder", "may_contain_keys": "may_hold_keys"}

    @property
    def is_readable(self) -> bool:
        return bool(self.mode & stat.S_IROTH) and not self.wrong_label and not self.inaccessible_directory


@dataclass
class ServedFiles:
    question: ServedFilesQuery
    files: list[ServedFile] = field(default_factory=list)


def locate_served_files(question: ServedFilesQuery, timeout: float) -> ServedFiles:
    """Return the file behind each URL in `question`. A URL is omitted unless exactly one path can match it."""
    paths_by_server: dict[tuple[str, int], dict[str, str]] = {}
    for url in question.urls:
        if (parsed_url := urls.parse_url(url)) and "?" not in url:
            path = parsed_url.path if parsed_url.scheme == "tftp" else unquote(parsed_url.path)
            paths_by_server.setdefault((parsed_url.scheme, parsed_url.port), {})[url] = os.path.normpath(
                "/" + path.lstrip("/")
            )
    is_enforcing = selinux.read_selinux(timeout).mode == "enforcing"
    result = ServedFiles(question)
    for (scheme, _), url_paths in paths_by_server.items():
        roots = _find_document_roots("tftp" if scheme == "tftp" else "http")
        candidates_by_url = {url: _map_to_paths(url_path, roots) for url, url_path in url_paths.items()}
        verified_by_url = {
            url: {root: path for root, path in candidates.items() if _has_digest(path, question.urls[url])}
            for url, candidates in candidates_by_url.items()
        }
        active_roots = {root for verified in verified_by_url.values() for root in verified}
        for url, candidates in candidates_by_url.items():
            # Groups of possible paths, best evidence first. The first non-empty group decides.
            groups = [list(verified_by_url[url].values())]
            if question.urls[url] == PARTIAL_CONTENT:
                groups.append(
                    [path for root, path in candidates.items() if root in active_roots and os.path.isfile(path)]
                )
            elif not question.urls[url]:
                groups += _group_candidate_paths(candidates, active_roots, is_enforcing)
            paths = remove_duplicates(map(_resolve_parent, next(filter(None, groups), [])))
            if len(paths) == 1:
                result.files.append(_describe_file(url, paths[0], is_enforcing))
    _find_uuid_menus(result.files)
    return result


def _find_uuid_menus(files: list[ServedFile]) -> None:
    """Set `uuid_menu` of each file that is named for a MAC."""
    menus_by_prefix: dict[str, str] = {}
    for file in files:
        if match := _MAC_MENU.fullmatch(file.path):
            prefix = match[1]
            if prefix not in menus_by_prefix:
                menus_by_prefix[prefix] = min(glob.glob(glob.escape(prefix) + _UUID_GLOB), default="")
            file.uuid_menu = menus_by_prefix[prefix]


def _group_candidate_paths(
    paths: dict[tuple[str, str], str], active_roots: set[tuple[str, str]], is_enforcing: bool
) -> list[list[str]]:
    """Group the `paths` that may belong to a URL whose fetch failed, most likely group first."""
    if len(active_roots) != 1:  # A readable file would have been served, so its root is not the one in use.
        paths = {root: path for root, path in paths.items() if not _describe_file("", path, is_enforcing).is_readable}
    in_active_root = [path for root, path in paths.items() if root in active_roots]
    existing = list(filter(os.path.lexists, paths.values()))
    creatable = [path for path in in_active_root or paths.values() if os.path.isdir(os.path.dirname(path))]
    return [[path for path in existing if path in in_active_root], [] if in_active_root else existing, creatable]


def _resolve_parent(path: str) -> str:
    """Resolve symlinks in the directory of `path` only. The file itself may be a node's link to a shared file."""
    return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))


def _find_document_roots(protocol: str) -> list[tuple[str, str]]:
    """Return the (URL prefix, directory) pairs that the servers for `protocol` may serve."""
    daemons, patterns, directive = _TFTP if protocol == "tftp" else _HTTP
    server_processes = processes.find_processes(*daemons)
    paths = [path for pattern in patterns for path in glob.glob(pattern, recursive=True)]
    paths += [
        path for process in server_processes for flag in ("-c", "-C", "-f") for path in process.get_option_values(flag)
    ]
    paths += [
        word.partition("=")[2]
        for process in server_processes
        for word in process.arguments
        if word.startswith("--conf-file=")
    ]
    texts = [re.sub(r"(?m)^\s*#.*", "", read_or_empty(path)) for path in paths if os.path.isfile(path)]
    texts += [" ".join([processes.get_process_name(process.pid), *process.arguments]) for process in server_processes]
    roots = [("".join(groups[:-1]), groups[-1]) for text in texts for groups in re.findall(directive, text)]
    roots += [
        ("", process.get_file_view("").directory) for process in server_processes if "http.server" in process.arguments
    ]
    if protocol == "http":
        roots.append(("/assets", "/var/lib/matchbox/assets"))
    roots += [("", directory) for directory in _DEFAULT_ROOTS[protocol]]
    return remove_duplicates((prefix.rstrip("/"), directory) for prefix, directory in roots)


def _map_to_paths(url_path: str, roots: list[tuple[str, str]]) -> dict[tuple[str, str], str]:
    matching_roots = [
        (prefix, directory)
        for prefix, directory in roots
        if url_path.startswith(f"{prefix}/") and os.path.isdir(directory)
    ]
    return {
        (prefix, directory): os.path.normpath(directory + "/" + url_path[len(prefix) :])
        for prefix, directory in matching_roots
    }


def _has_digest(path: str, digest: str) -> bool:
    with suppress(OSError):
        is_comparable = (
            digest not in ("", PARTIAL_CONTENT)
            and os.path.isfile(path)
            and os.path.getsize(path) <= _MAX_COMPARED_BYTES
        )
        return bool(is_comparable) and disk.compute_digest(disk.read_file(path)) == digest
    return False


def get_wrong_label(path: str, is_enforcing: bool) -> str:
    with suppress(OSError):
        label = os.getxattr(path, "security.selinux").rstrip(b"\0").decode("ascii", "replace")
        return label if is_enforcing and not _SERVED_LABELS.search(label) else ""
    return ""


def _has_content(path: str) -> bool:
    try:
        content = (disk.read_file(path) or b"") if os.path.isfile(path) else b""
    except OSError:
        return path.endswith(".ign")
    config = ignition.describe_ignition("", content)
    return config.has_content or config.has_secret_references or bool(config.problem and b'"ignition"' in content[:200])


def _describe_file(url: str, path: str, is_enforcing: bool) -> ServedFile:
    file = ServedFile(url, path, wrong_label=get_wrong_label(path, is_enforcing))
    with suppress(OSError):
        status = os.stat(path)
        file.exists = True
        file.mode = stat.S_IMODE(status.st_mode)
        if not file.mode & stat.S_IROTH or file.wrong_label:
            file.may_contain_keys = status.st_size <= _MAX_COMPARED_BYTES and _has_content(path)
    directory = os.path.realpath(path)
    while directory != "/":
        directory = os.path.dirname(directory)
        with suppress(OSError):
            if not os.stat(directory).st_mode & stat.S_IXOTH:
                file.inaccessible_directory = directory
    return file
