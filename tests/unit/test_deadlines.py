"""Clients must reach their deadline against loopback servers that send one byte at a time without end."""

import http.client
import json
import socket
import threading
from contextlib import suppress

import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.haproxy import runtime
from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.kea import control
from ansible_collections.groundcrew.openshift.plugins.module_utils._dns import wire
from ansible_collections.groundcrew.openshift.plugins.module_utils._parsing.source import ConfigError, ConfigFiles
from ansible_collections.groundcrew.openshift.plugins.module_utils._system.daemon import DaemonInstance
from ansible_collections.groundcrew.openshift.plugins.module_utils._system.deadline import limit_http_responses

TIMEOUT_SECONDS = 0.3


@pytest.fixture
def slow_server():
    stop = threading.Event()

    def send_slowly(listener, prefix):
        with listener, listener.accept()[0] as sock, suppress(OSError):
            sock.sendall(prefix)
            while not stop.wait(0.01):
                sock.sendall(b"x")

    def start_server(path=None, prefix=b""):
        listener = socket.create_server(path or ("127.0.0.1", 0), family=socket.AF_UNIX if path else socket.AF_INET)
        threading.Thread(target=send_slowly, args=(listener, prefix), daemon=True).start()
        return path or "127.0.0.1:{1}".format(*listener.getsockname())

    yield start_server
    stop.set()


def test_haproxy_stats_socket_times_out(slow_server):
    with pytest.raises(TimeoutError):
        runtime.send_command(slow_server(), ConfigFiles(), "show stat", TIMEOUT_SECONDS)


def test_kea_control_socket_times_out(slow_server, tmp_path, monkeypatch):
    monkeypatch.setattr(control, "_TIMEOUT_SECONDS", TIMEOUT_SECONDS)
    config = tmp_path / "kea-dhcp4.conf"
    config.write_text(json.dumps({"Dhcp4": {"control-socket": {"socket-name": slow_server(str(tmp_path / "kea"))}}}))
    with pytest.raises(ConfigError, match="TimeoutError"):
        control.send_command(DaemonInstance("kea-dhcp4", [str(config)], ConfigFiles(), family=4), "config-get")


def test_zone_transfer_times_out(slow_server, monkeypatch):
    monkeypatch.setattr(wire, "_TRANSFER_SECONDS", TIMEOUT_SECONDS)
    assert wire.transfer_zone(slow_server(), "example.test", TIMEOUT_SECONDS) is None


@pytest.mark.parametrize(
    "prefix", [b"HTTP/1.1 200 OK\r\nServer: ", b"HTTP/1.1 200 OK\r\n\r\n"], ids=["in headers", "in body"]
)
def test_http_client_of_platform_libraries_times_out(slow_server, monkeypatch, prefix):
    monkeypatch.setattr(http.client.HTTPConnection, "response_class", http.client.HTTPResponse)
    limit_http_responses()
    connection = http.client.HTTPConnection(slow_server(prefix=prefix), timeout=TIMEOUT_SECONDS)
    connection.request("GET", "/")
    with pytest.raises(TimeoutError):
        connection.getresponse().read()
