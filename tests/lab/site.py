"""A lab site: a controller, and a helper that runs DNS, DHCP and HAProxy and is reached over SSH.

site.edit(HAPROXY, "bind *:22623", "bind *:22624")
assert site.run_preflight().failed == {"lb.listener"}
"""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ruamel.yaml import YAML

from . import configs, daemons
from .network import Host, Switch
from .systemd import SystemdHost

CHECKOUT = Path(__file__).resolve().parents[2]
DHCP_CLIENT = Path(__file__).with_name("dhcp_client.py")
WARM = Path(__file__).with_name("warm")
# Matches the command line of an Ansible module, with or without pipelining.
MODULE = "bin/python3"
SERVER_GROUPS = ("load_balancers", "dns_servers", "dhcp_servers")
# Environments for a run: without the controller's test caches, and with the oldest or newest ansible-core.
COLD = {"ANSIBLE_CALLBACK_PLUGINS": "/nonexistent", "PYTHONPATH": "/nonexistent"}
OLDEST_CORE = {
    "ANSIBLE_CALLBACK_PLUGINS": "/nonexistent",
    "PATH": f"{CHECKOUT / '.cache/core-2.16/bin'}:{os.environ['PATH']}",
}
NEWEST_CORE = {**COLD, "PATH": f"{CHECKOUT / '.cache/core-newest/bin'}:{os.environ['PATH']}"}


def copy_checkout(directory):
    ignored = shutil.ignore_patterns(".git", ".*cache", ".ansible", ".venv", "__pycache__")
    return shutil.copytree(CHECKOUT, directory, symlinks=True, ignore=ignored)


def _enable_bytecode_cache(host):
    if cache_directory := os.environ.get("GROUNDCREW_LAB_CACHE"):
        script = f"import os\nos.environ['GROUNDCREW_LAB_CACHE'] = {cache_directory!r}\n"
        script += (WARM / "sitecustomize.py").read_text()
        for directory in host.path("/etc").glob("python3.*"):
            (directory / "sitecustomize.py").write_text(script)


@cache
def _generate_ssh_key():
    """Return the private and the public key that all sites of this process share."""
    with tempfile.TemporaryDirectory() as directory:
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", f"{directory}/key"], check=True)
        return Path(directory, "key").read_text(), Path(directory, "key.pub").read_text()


@dataclass
class CheckReport:
    report: dict

    def get_findings(self, check=None, status=None):
        return [
            finding
            for finding in self.report["findings"]
            if check in (None, finding["id"]) and status in (None, finding["status"])
        ]

    def get_ids(self, *statuses):
        return {finding["id"] for finding in self.report["findings"] if finding["status"] in statuses}

    @property
    def faults(self):
        """The worst status of each check with a warning, failure or error, by check ID."""
        return {check: status for status in ("warn", "fail", "error") for check in self.get_ids(status)}

    @property
    def steps(self):
        return {step["name"]: step["state"] for step in self.report["steps"]}

    @property
    def failed(self):
        return self.get_ids("fail", "error")

    @property
    def warned(self):
        return self.get_ids("warn")

    @property
    def changes(self):
        return [(change["role"], change["host"], change["status"]) for change in self.report["changes"]]

    @property
    def change_messages(self):
        """The messages and refusals of all changes, one per line."""
        return "\n".join(text for change in self.report["changes"] for text in (change["message"], *change["refused"]))

    def get_text(self, check, status="fail"):
        """Return all field values of the findings with the ID `check` and `status`, one per line."""
        return "\n".join(str(value) for finding in self.get_findings(check, status) for value in finding.values())


@dataclass
class PlaybookRun(CheckReport):
    status: int
    output: str


class LabSite:
    def __init__(self, cluster=None, dns="named", dhcp=("dhcpd",), balancer=True, systemd=False):
        self.cluster = cluster or configs.Cluster()
        self._temporary_directory = tempfile.TemporaryDirectory(prefix="lab-")
        self.directory = Path(self._temporary_directory.name)
        self.directory.chmod(0o755)
        private_key, public_key = _generate_ssh_key()
        (self.directory / "key").touch(0o600)
        (self.directory / "key").write_text(private_key)
        (self.directory / "key.pub").write_text(public_key)
        self.switch = Switch()
        self.hosts = []
        self.inventory = {}
        self.groups = {}
        self.install_config = self.cluster.build_install_config()
        self.variables = self.cluster.build_variables()
        # The daemon that reads each of the helper's files, by path.
        self.owners = {}
        # The release image is unreachable until a test adds a mirror registry.
        self.skipped = ["registry"]
        try:
            self.controller = self.add_host("controller", 3, ssh=False)
            self.helper = self.add_host("helper", 2, *SERVER_GROUPS, kind=SystemdHost if systemd else Host)
            if not systemd:
                self._start_servers(dns, dhcp, balancer)
        except BaseException:
            self.__exit__()
            raise

    def _start_servers(self, dns, dhcp, balancer):
        cluster = self.cluster
        renderers = {
            "named": cluster.render_named,
            "dhcpd": cluster.render_dhcpd,
            "dhcpd6": cluster.render_dhcpd6,
            "haproxy": cluster.render_haproxy,
            "kea-dhcp4": cluster.render_kea,
            "kea-dhcp6": lambda: cluster.render_kea(6),
            "dnsmasq": lambda: cluster.render_dnsmasq(dns == "dnsmasq", "dnsmasq" in dhcp),
        }
        names = [dns] if dns else []
        names += [name for name in dhcp if name != dns]
        if balancer:
            names.append("haproxy")
        for name in names:
            for path, text in renderers[name]().items():
                self.owners[path] = name
                self.helper.write(path, text)
        daemons.start_daemons(self.helper, names)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for host in self.hosts:
            host.stop()
        self.switch.stop()
        self._temporary_directory.cleanup()

    def add_host(self, name, number, *groups, ssh=True, kind=Host):
        """Add a host of class `kind` at 192.0.2.`number` to `groups` and, with `ssh`, to the inventory."""
        host = kind(name)
        self.hosts.append(host)
        addresses = [f"192.0.2.{number}/24"]
        if 6 in self.cluster.families:
            addresses.append(f"2001:db8::{number}/64")
        host.join(self.switch, *addresses)
        host.write("/etc/resolv.conf", f"nameserver {configs.HELPER[4]}\n")
        if ssh:
            if kind is SystemdHost:
                host.start_systemd(self.cluster, self.directory)
            else:
                daemons.start_sshd(host, self.directory)
            _enable_bytecode_cache(host)
            self.inventory[name] = {"ansible_host": f"192.0.2.{number}", "ansible_user": "root"}
        for group in groups:
            self.groups.setdefault(group, []).append(name)
        return host

    def serve(self, host, daemon, files):
        for path, text in files.items():
            host.write(path, text)
        daemons.start_daemon(host, daemon)

    def edit(self, path, old, new="", restart=True):
        """Replace `old` with `new` in the helper's file `path`."""
        text = self.helper.read(path)
        assert old in text, f"{path} does not contain {old!r}"
        self.rewrite(path, text.replace(old, new), restart)

    def drop_lines(self, path, text, restart=True):
        """Remove the lines that contain `text` from the helper's file `path`."""
        lines = self.helper.read(path).splitlines(keepends=True)
        assert any(text in line for line in lines), f"{path} does not contain {text!r}"
        self.rewrite(path, "".join(line for line in lines if text not in line), restart)

    def append(self, path, text, restart=True):
        self.rewrite(path, self.helper.read(path) + text + "\n", restart)

    def rewrite(self, path, text, restart=True):
        self.helper.write(path, text)
        if restart:
            self.stop(self.owners[path])
            daemons.start_daemon(self.helper, self.owners[path])

    def drop_section(self, name):
        sections = self.helper.read(configs.HAPROXY).split("\n\n")
        remaining = [section for section in sections if not section.startswith(f"listen {name}\n")]
        self.rewrite(configs.HAPROXY, "\n\n".join(remaining) + "\n")

    def stop(self, daemon):
        self.helper.run(f"/etc/init.d/{daemon} stop; rm -f /run/named/log")

    def run_preflight(self, *arguments, **variables):
        return self.run_playbook(CHECKOUT / "preflight.yml", *arguments, **variables)

    def remediate(self, *arguments, **variables):
        return self.run_playbook(CHECKOUT / "playbooks/remediate.yml", *arguments, **variables)

    def undo(self, *arguments):
        return self.run_playbook(CHECKOUT / "playbooks/undo.yml", *arguments)

    def run_playbook(
        self, playbook, *arguments, privileged=True, echo=False, quiet=False, environment=None, **variables
    ):
        """Run `playbook` on the controller. `variables` are preflight_* variables without the prefix."""
        self.write_inputs(**variables)
        report_path = self.directory / "preflight-report/report.json"
        report_path.unlink(missing_ok=True)
        arguments = [playbook, "-e@variables.json", *arguments]
        if self.groups:
            arguments.append("--inventory=inventory.json")
        process = self.run_tool(
            "ansible-playbook", *arguments, privileged=privileged, echo=echo, environment=environment
        )
        if not echo and not quiet:
            print(process.stdout)  # pytest shows it when a test fails.
        report = json.loads(report_path.read_text()) if report_path.exists() else None
        return PlaybookRun(report, process.returncode, process.stdout)

    @contextmanager
    def run_and_interrupt(self, playbook, **variables):
        """Start `playbook`. At the end of the block, send it SIGINT and drop the helper's SSH connections."""
        self.write_inputs(**variables)
        words = ["ansible-playbook", playbook, "-e@variables.json", "--inventory=inventory.json"]
        command = self.controller.build_command("env", f"--chdir={self.directory}", *words)
        with subprocess.Popen(
            command, env=self._build_environment(), stdin=subprocess.DEVNULL, start_new_session=True
        ) as process:
            try:
                yield
            finally:
                os.killpg(process.pid, signal.SIGINT)
                self.helper.kill("sshd: root")
                self.helper.run(f"kill -HUP {' '.join(self.helper.find_pids(MODULE))}", check=False)

    def write_playbook(self, tasks, **play):
        """Write a playbook with `tasks` and the keywords `play` next to the collection, and return its path."""
        if not (self.directory / "collections").exists():
            (self.directory / "collections").symlink_to(CHECKOUT / "collections")
        path = self.directory / "own.yml"
        path.write_text(json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": tasks, **play}]))
        return path

    def run_role(self, name, *arguments, **variables):
        """Run the role `name` on the helper. `variables` are its variables without the prefix."""
        role_variables = {f"{name}_{key}": value for key, value in variables.items()}
        tasks = [{"ansible.builtin.include_role": {"name": f"groundcrew.openshift.{name}"}, "vars": role_variables}]
        return self.run_playbook(self.write_playbook(tasks, hosts="helper"), *arguments)

    def write_inputs(self, **variables):
        if self.install_config:
            YAML().dump(self.install_config, self.directory / "install-config.yaml")
        connection_variables = {
            "ansible_python_interpreter": "/usr/bin/python3",
            "ansible_ssh_private_key_file": str(self.directory / "key"),
        }
        inventory = {
            "all": {
                "hosts": {
                    name: {**connection_variables, **host_variables} for name, host_variables in self.inventory.items()
                }
            }
        }
        inventory |= {group: {"hosts": dict.fromkeys(members)} for group, members in self.groups.items()}
        (self.directory / "inventory.json").write_text(json.dumps(inventory))
        extra_variables = {"preflight_skip": self.skipped} | self.variables
        extra_variables |= {f"preflight_{name}": value for name, value in variables.items()}
        (self.directory / "variables.json").write_text(json.dumps(extra_variables))

    def run_tool(self, tool, *arguments, privileged=True, echo=False, directory=None, environment=None):
        """Run `tool` on the controller in `directory`, which defaults to the site's directory."""
        # Drop capabilities instead of changing the user, because the checkout may be readable only by root.
        without_raw_sockets = [] if privileged else ["setpriv", "--bounding-set=-net_raw,-net_admin"]
        return subprocess.run(
            self.controller.build_command(
                "env", f"--chdir={directory or self.directory}", *without_raw_sockets, tool, *arguments
            ),
            env=self._build_environment() | (environment or {}),
            stdin=subprocess.DEVNULL,
            stdout=None if echo else subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )

    def run_dig(self, *query, server="192.0.2.2"):
        return sorted(self.controller.run(shlex.join(["dig", "+short", "+tries=1", f"@{server}", *query])).split())

    def request_offer(self, mac):
        """Return the DHCPOFFER for `mac`, as received by a client that is independent of the product."""
        return json.loads(
            self.controller.run(shlex.join(["/usr/bin/python3", "-", mac]), stdin=DHCP_CLIENT.read_text())
        )

    def read_server_files(self, host=None):
        """Return the content of the daemons' files on `host` (default: the helper), by path."""
        directories = "/etc/haproxy /etc/dhcp /etc/kea /etc/bind /etc/dnsmasq.* /etc/hosts /var/cache/bind"
        script = f"find {directories} ! -type d ! -name 'managed-keys*' ! -name '*.nzd*' 2> /dev/null; true"
        host = host or self.helper
        return {
            path: host.path(path).read_bytes() for path in host.run(script).split() if not host.path(path).is_symlink()
        }

    def _build_environment(self):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
        if "GROUNDCREW_LAB_CACHE" in inherited:
            inherited |= {"ANSIBLE_CALLBACK_PLUGINS": str(WARM / "callbacks"), "PYTHONPATH": str(WARM)}
        return inherited | {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "ANSIBLE_HOME": str(self.directory / "ansible"),
            "ANSIBLE_SSH_CONTROL_PATH_DIR": "/run/ansible",
            "ANSIBLE_HOST_KEY_CHECKING": "false",
            "ANSIBLE_LOCALHOST_WARNING": "false",
        }
