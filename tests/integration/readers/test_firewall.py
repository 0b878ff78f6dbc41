import json

import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._firewall.verdict import Packet, evaluate_packet

from tests.integration.readers.calls import evaluate_on_host, run_python, write_files
from tests.lab import daemons
from tests.lab.configs import HAPROXY

PORTS = (80, 443, 6443, 22623)
CONNECT_SCRIPT = """
import socket, json
def can_connect(address, port):
    try:
        return bool(socket.create_connection((address, port), 0.3))
    except OSError:
        return False
print(json.dumps([can_connect(address, port) for address in ("192.0.2.2", "2001:db8::2") for port in {}]))
"""


def start_listeners(server):
    server.write(HAPROXY, "listen all\n" + "".join(f"  bind :::{port} v4v6\n" for port in PORTS))
    daemons.start_daemon(server, "haproxy")


def assert_verdicts_match_connections(server, client):
    firewall = evaluate_on_host(server, "_firewall.host", "read_firewall(9)")
    packets = [
        Packet(f"{prefix}3", f"{prefix}2", port, "eth0") for prefix in ("192.0.2.", "2001:db8::") for port in PORTS
    ]
    verdicts = [evaluate_packet(firewall, packet) for packet in packets]
    assert [verdict.open for verdict in verdicts] == json.loads(run_python(client, CONNECT_SCRIPT.format(PORTS))), (
        verdicts
    )


UFW = """*filter
:INPUT DROP [0:0]
:ufw-before-input - [0:0]
:ufw-not-local - [0:0]
:ufw-user-input - [0:0]
-A INPUT -j ufw-before-input
-A ufw-before-input -i lo -j ACCEPT
-A ufw-before-input -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT
-A ufw-before-input -p ipv6-icmp -j ACCEPT
-A ufw-before-input -m conntrack --ctstate INVALID -j DROP
-A ufw-before-input -j ufw-not-local
-A ufw-before-input -j ufw-user-input
-A ufw-not-local -m addrtype --dst-type LOCAL -j RETURN
-A ufw-not-local -j DROP
-A ufw-user-input -p tcp -m multiport --dports 80,6000:7000 -m comment --comment "it's -j DROP" -j ACCEPT
COMMIT
"""
FILTERS = {
    "ufw": (
        "iptables-nft-restore < /run/rules; ip6tables-nft-restore < /run/rules;"
        "ip6tables-nft -I ufw-before-input -m rt --rt-type 0 -j DROP",
        UFW,
    ),
    "rhel": (
        "iptables-nft-restore < /run/rules",
        """*filter
-A INPUT -m state --state RELATED,ESTABLISHED -j ACCEPT
-A INPUT -p tcp ! --syn -m state --state NEW -j DROP
-A INPUT -p tcp --tcp-flags ALL NONE -j DROP
-A INPUT -f -j DROP
-A INPUT -m pkttype --pkt-type broadcast -j DROP
-A INPUT -p tcp -m state --state NEW -m tcp --dport 443 -j ACCEPT
-A INPUT ! -s 192.0.2.0/25 -p tcp --dport 80 -j ACCEPT
-A INPUT -i eth+ -p tcp --syn --dport 22000: -j ACCEPT
-A INPUT -j REJECT --reject-with icmp-host-prohibited
-A INPUT -p tcp --dport 6443 -j ACCEPT
COMMIT
""",
    ),
    "nft": (
        "nft -f /run/rules",
        """table inet own {
          set ports { type inet_service; flags interval; elements = { 80 comment "web", 6000-7000 } }
          map verdicts { type inet_service : verdict; elements = { 443 comment "tls" : accept } }
          chain lab { tcp dport @ports counter accept; ip6 saddr 2001:db8::/64 tcp dport vmap @verdicts; }
          chain input { type filter hook input priority 0; policy drop;
            ct state vmap { established : accept, invalid : drop }
            meta l4proto ipv6-icmp accept
            tcp flags & (fin|syn|rst|ack) != syn ct state new drop
            meta pkttype { broadcast, multicast } drop
            fib daddr type != local drop
            iifname "eth*" jump lab
            ip saddr . tcp dport { 192.0.2.3 . 22623, 192.0.2.4 . 443 } accept
          }
        }
        """,
    ),
    "nft-beside-iptables": (
        "nft -f /run/rules; iptables-nft -A INPUT -p tcp --dport 80 -j DROP",
        "table ip filter { chain input { type filter hook input priority 0; tcp dport 443 drop; }; }\n",
    ),
}


@pytest.mark.parametrize("name", FILTERS)
def test_packet_filter_model_predicts_connections(pair, name):
    server, client = pair
    start_listeners(server)
    command, rules = FILTERS[name]
    server.write("/run/rules", rules)
    server.run("for tool in iptables ip6tables; do ln -s /usr/sbin/xtables-nft-multi /usr/local/sbin/$tool-save; done")
    server.run(f"set -e; {command}")
    assert_verdicts_match_connections(server, client)


def test_firewalld_model_covers_source_zones_rich_rules_and_policies(pair):
    server, client = pair
    start_listeners(server)
    zones = {
        "public": """<interface name="eth0"/><service name="https"/><port port="6000-7000" protocol="tcp"/>
            <rule family="ipv6"><source address="2001:db8::/64"/><port port="6443" protocol="tcp"/><reject/></rule>
            <rule priority="5"><service name="http"/><log prefix="drop"/><accept/></rule>""",
        "internal": """<source address="192.0.2.0/24"/><port port="6443" protocol="tcp"/>
            <rule family="ipv4"><source address="192.0.2.9" invert="true"/><service name="http"/><accept/></rule>""",
    }
    write_files(server, {f"/etc/firewalld/zones/{name}.xml": f"<zone>{text}</zone>" for name, text in zones.items()})
    server.write(
        "/etc/firewalld/policies/mcs.xml",
        '<policy target="CONTINUE"><ingress-zone name="internal"/><egress-zone name="HOST"/>'
        '<port port="22623" protocol="tcp"/></policy>',
    )
    daemons.start_firewalld(server)
    print(server.run("firewall-cmd --version; firewall-cmd --list-all-policies"))
    assert_verdicts_match_connections(server, client)
