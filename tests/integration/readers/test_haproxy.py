import sys

from ansible_collections.groundcrew.openshift.plugins.module_utils._models.routing import IncomingConnection, find_route

from tests.integration.readers.calls import evaluate_on_host, run_python, write_files
from tests.lab import daemons
from tests.lab.configs import HAPROXY
from tests.lab.network import wait_until

HAPROXY_CONFIG = """
defaults base
  mode tcp
  timeout client 5s
  timeout server 5s
  timeout connect 1s
  default-server port 9009 check inter 200ms
defaults web from base
  mode http
frontend api from base
  bind :::6443 v4v6
  bind 192.0.2.2:22623,[2001:db8::2]:22624
  tcp-request inspect-delay 1s
  tcp-request content accept if { req.ssl_hello_type 1 }
  acl one req.ssl_sni -i API.one.test
  use_backend c if { ssl_fc_sni -m end .test }
  use_backend a if one !{ dst_port 22623 } || { dst_port ge 22624 }
  acl one req.ssl_sni -m beg api-int.
  use_backend b unless { req.ssl_sni -m dom two }
  default_backend c
frontend mapped from base
  bind :443
  tcp-request inspect-delay 1s
  tcp-request content accept if { req.ssl_hello_type 1 }
  use_backend %[req.ssl_sni,lower,map_beg(/etc/haproxy/names.map)]
  use_backend b
  default_backend c
backend a from base
  server a 127.0.0.1:9001 no-check
backend b from base
  server b 127.0.0.1:9002 no-check
backend c from base
  server c 127.0.0.1:9003 no-check
backend send-first from base
  http-check send meth GET uri /send-first
  option httpchk GET /overruled
  server s 127.0.0.1:1
backend bare-option from base
  http-check send meth GET uri /bare-option
  option httpchk
  server s 127.0.0.1:1
backend no-option from base
  http-check send meth GET uri /no-option
  server s 127.0.0.1:1
defaults probing from base
  option httpchk GET /inherited
backend inherits
  server s 127.0.0.1:1
backend own-send
  http-check send meth GET uri /own-send
  server s 127.0.0.1:1
"""
BACKEND_SCRIPT = """
import select, socket
listeners = {socket.create_server(("127.0.0.1", 9000 + n)): n for n in (1, 2, 3, 9)}
while True:
    for listener in select.select(list(listeners), [], [])[0]:
        with listener.accept()[0] as stream, open("/run/probes", "ab") as log:
            try:
                request = stream.recv(9999)
                if listeners[listener] == 9:
                    log.write(request)
                stream.send(b" abc     x"[listeners[listener]:][:1])
            except OSError:
                pass
"""
CLIENT_SCRIPT = """
import socket, ssl
for address, port, name in {}:
    hello = ssl.MemoryBIO()
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(ssl.MemoryBIO(), hello, server_hostname=name).do_handshake()
    except ssl.SSLWantReadError:
        pass
    try:
        with socket.create_connection((address, port), 3) as stream:
            stream.send(hello.read())
            print(stream.recv(1).decode() or "-")
    except OSError:
        print("-")
"""


def test_haproxy_model_predicts_routes_and_health_check_paths(pair):
    server, client = pair
    map_entries = "api a\napi.two b\napi-int.one gone\n"
    write_files(
        server, {HAPROXY: HAPROXY_CONFIG, "/etc/haproxy/names.map": map_entries, "/run/backends.py": BACKEND_SCRIPT}
    )
    server.spawn(f"{sys.executable} /run/backends.py")
    wait_until(lambda: server.is_listening("tcp", 9009), "the backends")
    daemons.start_daemon(server, "haproxy")
    proxies = evaluate_on_host(server, "_daemons.readers", "read_balancer(DaemonPaths(), 9)").proxies
    cases = [
        (address, port, name)
        for address in ("192.0.2.2", "2001:db8::2")
        for port in (6443, 22623, 22624, 443)
        for name in ("api.one.test", "api-int.one.test", "api.two.test", "other.test")
    ]
    routes = {case: find_route(proxies, IncomingConnection(*case)) for case in cases}
    predicted_backends = {
        case: route.backend.name if route and route.backend else "-" for case, route in routes.items()
    }
    assert predicted_backends == dict(zip(cases, run_python(client, CLIENT_SCRIPT.format(cases)).split()))
    wait_until(lambda: server.read("/run/probes").count("/inherited") > 1, "a round of probes")
    checked_paths = {line.split()[1] for line in server.read("/run/probes").splitlines() if " HTTP/" in line}
    assert {proxy.check_path for proxy in proxies} - {""} == checked_paths
