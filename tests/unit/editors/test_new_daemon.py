"""A mock load balancer, added as docs/architecture.md describes, works with the real repair and undo code."""

import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.driver import DaemonDriver
from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.drivers import DRIVERS
from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.reader import BALANCER, DaemonReader
from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.readers import READERS, read_balancer
from ansible_collections.groundcrew.openshift.plugins.module_utils._editing import backups
from ansible_collections.groundcrew.openshift.plugins.module_utils._editing.editor import Editor
from ansible_collections.groundcrew.openshift.plugins.module_utils._editing.module import COMMON_ARGUMENTS
from ansible_collections.groundcrew.openshift.plugins.module_utils._editing.preview import EditLocation, PreviewRequest
from ansible_collections.groundcrew.openshift.plugins.module_utils._editing.result import (
    ROLLED_BACK,
    EditAbortedError,
    EditOptions,
)
from ansible_collections.groundcrew.openshift.plugins.module_utils._editing.services import RELOADED, ServiceDefinition
from ansible_collections.groundcrew.openshift.plugins.module_utils._editing.verifier import ReloadVerifier
from ansible_collections.groundcrew.openshift.plugins.module_utils._editing.workspace import (
    UnsafeEditError,
    append_lines,
)
from ansible_collections.groundcrew.openshift.plugins.module_utils._models.balancer import Balancer, Bind, Proxy
from ansible_collections.groundcrew.openshift.plugins.module_utils._models.paths import DaemonPaths
from ansible_collections.groundcrew.openshift.plugins.module_utils._models.routing import IncomingConnection, find_route
from ansible_collections.groundcrew.openshift.plugins.module_utils._parsing.source import (
    ConfigFiles,
    SourceLocation,
    SourceMessage,
)
from ansible_collections.groundcrew.openshift.plugins.module_utils._system import processes
from ansible_collections.groundcrew.openshift.plugins.module_utils._system.daemon import DaemonInstance
from ansible_collections.groundcrew.openshift.plugins.module_utils._transaction import jobs, previews, undo
from ansible_collections.groundcrew.openshift.plugins.module_utils._transaction.daemon_module import (
    make_change_function,
)

# The config has a line 'port N' per listener. The program opens no socket; it copies the config to <config>.served.
PROGRAM = f"""#!{sys.executable} -IS
import os, signal, sys, time
*flags, config = sys.argv[1:]
def serve(*_):
    text = open(config).read()
    with open(config + ".new", "w") as stream:
        stream.write(text.replace("port 8080\\n", "") if "port 666" in text else text)
    os.replace(config + ".new", config + ".served")
if flags == ["--check"]:
    sys.exit("error: port 13 is unlucky" if "port 13\\n" in open(config).read() else 0)
if flags[:1] == ["--reload"]:
    sys.exit(os.kill(int(flags[1]), signal.SIGHUP))
signal.signal(signal.SIGHUP, serve)
serve()
time.sleep(120)
"""
ORIGINAL = "port 8080\n"


def parse_ports(text):
    return [int(line.split()[1]) for line in text.splitlines()]


def read_served_ports(config):
    return parse_ports(Path(f"{config}.served").read_text())


def run_validator(instance, path):
    program = str(Path(instance.config[0]).with_name("toylb"))
    return instance.run_validator([program, "--check", path], re.compile("error: (?P<message>.+)"), 30)


class ToyReader(DaemonReader):
    key = "toylb"
    title = "Toy"
    kinds = (BALANCER,)

    def discover_instances(self, config, detached=False):
        running = {
            process.arguments[-1]: process for process in processes.find_processes("toylb", check_flag="--check")
        }
        return [DaemonInstance("toylb", [path], ConfigFiles(), running.get(path)) for path in config or running]

    def read_models(self, kind, instance, paths, timeout):
        balancer = Balancer(instance.get_status())
        location = SourceLocation(instance.config[0])
        with instance.record_reads(balancer.daemon):
            for port in parse_ports(instance.files.read_file(location.file).text):
                balancer.proxies.append(
                    Proxy(str(port), "listen", location, binds=[Bind("0.0.0.0", port, port, location)])
                )
        return [balancer]


class ToyVerifier(ReloadVerifier):
    def __init__(self, config, items):
        self.config = config
        self.items = items

    def find_pending_config_changes(self):
        if read_served_ports(self.config) != parse_ports(Path(self.config).read_text()):
            yield SourceMessage(SourceLocation(self.config), "an edit is waiting")

    def capture_baseline(self):
        self.baseline_ports = read_served_ports(self.config)

    def find_unmet_expectations(self):
        return (f"{item.port} is closed" for item in self.items if item.port not in read_served_ports(self.config))

    def find_regressions(self):
        return (f"{port} is closed" for port in self.baseline_ports if port not in read_served_ports(self.config))


class ToyEditor(Editor):
    def load_config(self):
        return self.files.read_file(self.instance.config[0])

    def apply_item(self, item):
        if item.port not in parse_ports(self.load_config().text):
            self.files.apply_splices([append_lines(self.load_config(), [f"port {item.port}"])])

    def validate_current_files(self):
        return run_validator(self.instance, self.instance.config[0])

    def validate_edited_files(self):
        with self.stage_for_validation(self.instance.config[0], self.load_config().text) as path:
            return run_validator(self.instance, path)

    def create_verifier(self, items):
        return ToyVerifier(self.instance.config[0], items)


class ToyDriver(ToyReader, DaemonDriver):
    names = ("toylb",)
    check_flag = "--check"
    non_secret_patterns = (r"port \d+",)

    def create_editor(self, kind, instance, options, check_mode):
        return ToyEditor(instance)

    def validate_config(self, instance):
        return run_validator(instance, instance.config[0])[1]

    def get_unit(self, instance):
        return ServiceDefinition(["toylb"], [RELOADED])

    def create_verifiers(self, instance):
        return [ToyVerifier(instance.config[0], [])]


@pytest.fixture(autouse=True)
def registered_toy_daemon():
    READERS.append(ToyReader())
    DRIVERS.append(ToyDriver())
    yield
    del READERS[-1], DRIVERS[-1]


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setattr(
        backups, "get_state_directory", lambda: str(tmp_path / "backups")
    )  # Not the real state directory.
    (tmp_path / "toy.conf").write_text(ORIGINAL)
    return tmp_path / "toy.conf"


@pytest.fixture
def repair(config):
    """Start the daemon, and yield a function that adds a port as the haproxy_config module would."""
    program = config.with_name("toylb")
    program.write_text(PROGRAM)
    program.chmod(0o755)

    def add_port(port):
        spec = ArgumentSpecValidator(jobs.build_argument_spec(BALANCER) | COMMON_ARGUMENTS)
        validation = spec.validate({"toylb": [str(config)], "services": [{"port": port}]})
        assert validation.error_messages == []
        options = EditOptions("run", reload_command=[str(program), "--reload", str(daemon.pid), "-"], will_reload=True)
        (result,) = make_change_function(BALANCER)(validation.validated_parameters, options)
        return result

    with subprocess.Popen([program, config]) as daemon:
        wait_until(Path(f"{config}.served").exists)
        yield add_port
        daemon.kill()


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_new_daemon_is_read_repaired_and_undone(config, repair):
    def find_api_route():
        balancer = read_balancer(DaemonPaths({"toylb": [str(config)]}), 5)
        assert (balancer.daemon.name, balancer.daemon.running) == ("toylb", True)
        return find_route(balancer.proxies, IncomingConnection("", 6443))

    assert not find_api_route()
    result = repair(6443)
    assert (result.reloaded, result.status, read_served_ports(config)) == (True, "", [8080, 6443])
    assert "+port 6443\n" in result.diffs[0]
    assert find_api_route()
    assert not repair(6443).reloaded

    run_description = undo.describe_run("")
    assert (run_description.backup_directories, run_description.refusal) == ([result.backup_directory], "")
    undo.undo_changes(run_description.backup_directories, check_mode=False)
    assert config.read_text() == ORIGINAL
    wait_until(lambda: read_served_ports(config) == [8080])


def test_edit_rejected_by_validator_is_not_written(config, repair):
    with pytest.raises(EditAbortedError, match="toylb rejects the edit: port 13 is unlucky"):
        repair(13)
    assert config.read_text() == ORIGINAL


def test_reload_with_regression_is_rolled_back(config, repair):
    result = repair(666)
    assert (result.status, config.read_text(), read_served_ports(config)) == (ROLLED_BACK, ORIGINAL, [8080])
    assert "8080 is closed" in result.messages[-1]


def test_pending_foreign_edit_is_refused(config, repair):
    config.write_text(f"{ORIGINAL}port 9090\n")
    with pytest.raises(UnsafeEditError, match="has changes that toylb is not known to have loaded"):
        repair(6443)


def test_undo_is_refused_if_validator_rejects_backup(config, repair):
    repair(6443)
    config.with_name("toylb").write_text(PROGRAM.replace("port 13\\n", "port 8080\\n"))
    assert "toylb rejects this" in undo.describe_run("").refusal


def test_remedy_preview_uses_new_editor(config):
    request = PreviewRequest("k", "fix_haproxy", {"services": [{"port": 80}]}, EditLocation(), {"toylb": [str(config)]})
    (preview,) = previews.build_previews([request])
    assert preview.daemon == "toylb"
    assert [instruction.lines for instruction in preview.instructions] == [["port 80"]]
