"""Applies typical editing mistakes to config files, and validates them with the daemon and with an offline run."""

import re
import subprocess

from tests.lab.configs import Cluster
from tests.unit.offline_checks import build_install_config, run_offline_checks

VALIDATOR_COMMANDS = {
    "haproxy": ["haproxy", "-c", "-f"],
    "dhcpd": ["dhcpd", "-t", "-cf"],
    "kea": ["env", "KEA_LOCKFILE_DIR=none", "kea-dhcp4", "-t"],
    "dnsmasq": ["dnsmasq", "--test", "-C"],
    "named": ["named-checkconf"],
    "zones": ["named-checkzone", "-k", "fail", "-i", "local"],
}
CHECK_IDS = {"haproxy": "lb.config", "dhcpd": "dhcp.offer", "kea": "dhcp.offer", "dnsmasq": "dhcp.offer,dns.zone"}
_SITE_VARIABLES = {"api_address": "192.0.2.2", "nodes": Cluster().build_variables()["preflight_nodes"]}


def _make_replacer(pattern, replacement):
    def replace_random_match(line, rng):
        matches = list(re.finditer(pattern, line))
        if not matches:
            return None
        match = rng.choice(matches)
        return line[: match.start()] + match.expand(replacement) + line[match.end() :]

    return replace_random_match


LINE_MUTATIONS = {
    "copied line": lambda line, _: line * 2,
    "dropped line": lambda line, _: "",
    "dropped semicolon or comma": _make_replacer(r"[;,]", ""),
    "doubled semicolon": _make_replacer(";", ";;"),
    "dropped brace": _make_replacer(r"[{}()[\]]", ""),
    "dropped quote": _make_replacer('"', ""),
    "typographic quotes": _make_replacer(r'"([^"]*)"', "\u201c\\1\u201d"),
    "no-break space": _make_replacer("[ \t]", "\u00a0"),
    "dropped last word": _make_replacer(r"[ \t=][^\s;=]+(;?\s*)$", r"\1"),
    "mistyped keyword": _make_replacer(r"^(\W*[a-z]{2})([a-z])([a-z])", r"\1\3\2"),
    "mistyped address": _make_replacer(r"(\d+\.\d+\.\d+\.)(\d+)", r"\g<1>30\2"),
    "capital letter": lambda line, _: re.sub("[a-z]", lambda match: match[0].upper(), line, count=1),
    "lost indentation": lambda line, _: line.lstrip(),
}
FILE_MUTATIONS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "no final newline": str.rstrip,
    "title": lambda text: "Copied from the wiki\n" + text,
    "code fence": lambda text: f"```\n{text}```\n",
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "cut off": lambda text: "".join(text.splitlines(keepends=True)[:-4]),
}


def generate_mutations(text, rng, sample_count):
    """Yield a name and a mutated `text` for each file mutation, and for `sample_count` lines per line mutation."""
    for name, mutate in FILE_MUTATIONS.items():
        yield name, mutate(text)
    lines = text.splitlines(keepends=True)
    directive_indexes = [index for index, line in enumerate(lines) if re.match(r"\s*[^\s#;/]", line)]
    for name, mutate in LINE_MUTATIONS.items():
        results = [(index, mutate(lines[index], rng)) for index in directive_indexes]
        candidates = [(index, line) for index, line in results if line not in (None, lines[index])]
        for index, line in rng.sample(candidates, min(sample_count, len(candidates))):
            yield f"{name} at {index + 1}: {line!r}", "".join([*lines[:index], line, *lines[index + 1 :]])


def run_validator(host, kind, path, zone):
    """Return the validator's output if it rejects `path`, and else an empty string."""
    arguments = [zone, path] if kind == "zones" else [path]
    command = host.build_command(*VALIDATOR_COMMANDS[kind], *arguments)
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=60)
    return f"exit status {result.returncode}: {result.stdout}{result.stderr}" if result.returncode else ""


def get_offline_validation_error(kind, path, zone, install_config=None):
    files = {kind: {zone: str(path)} if kind == "zones" else str(path)}
    check_ids = CHECK_IDS.get(kind, "dns.zone")
    findings = run_offline_checks(
        path.parent, install_config or build_install_config(), files=files, only=check_ids, **_SITE_VARIABLES
    )
    for finding in findings:
        if finding.status == "fail" and re.search("rejects its conf|does not load", finding.summary):
            return finding.observed
    return ""
