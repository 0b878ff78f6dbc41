"""Real daemons, with init scripts so that ansible.builtin.service can control them."""

from dataclasses import dataclass

from .network import wait_until

INIT_SCRIPT = """#!/bin/bash
pidfile=/run/{name}.pid
running() {{ [ -s $pidfile ] && grep -qs . /proc/$(cat $pidfile)/cmdline; }}
start() {{ running || {{ {start}; }} < /dev/null; }}
alive() {{ grep -qs '^State:.[^ZX]' /proc/$1/status; }}
stop() {{ if running; then pid=$(cat $pidfile); kill $pid; while alive $pid; do sleep 0.02; done; fi; rm -f $pidfile; }}
case $1 in
    start) start ;;
    stop) stop ;;
    restart) stop; start ;;
    reload) {reload} ;;
    status) running && echo "{name} is running" || {{ echo "{name} is not running"; exit 3; }} ;;
esac
"""


@dataclass(frozen=True)
class LabDaemon:
    """The shell commands of a daemon, and the port that it listens on once it is ready (0 for none)."""

    start: str
    reload: str
    protocol: str
    port: int


def _build_background_command(command):
    return f"setsid {command} > /run/daemon.log 2>&1 & echo $! > $pidfile"


_HAPROXY = "haproxy -D -p $pidfile -f /etc/haproxy/haproxy.cfg $(cat /etc/haproxy/arguments 2> /dev/null)"
_VCSIM = 'env TMPDIR=/run "$GROUNDCREW_LAB_PACKAGES/../vcsim" /etc/vcenter/simulator.json'
_DHCPD = "touch /var/lib/dhcp/dhcpd.leases; dhcpd -q -4 -pf $pidfile -cf /etc/dhcp/dhcpd.conf"
_DHCPD6 = "touch /var/lib/dhcp/dhcpd6.leases; dhcpd -q -6 -pf $pidfile -cf /etc/dhcp/dhcpd6.conf"
_ETCD = "etcd --data-dir /run/etcd"
_KUBE = 'env --chdir=/etc/kubernetes "$GROUNDCREW_LAB_PACKAGES/../kube-apiserver" $(cat /etc/kubernetes/flags)'
_SEND_SIGHUP = "kill -HUP $(cat $pidfile)"
DAEMONS = {
    "haproxy": LabDaemon(_HAPROXY, f"{_HAPROXY} -sf $(cat $pidfile)", "", 0),
    "named": LabDaemon(_build_background_command("named -f -n 1 -u bind -L /run/named/log"), _SEND_SIGHUP, "tcp", 53),
    "dnsmasq": LabDaemon("dnsmasq -x $pidfile -7 /etc/dnsmasq.d,.dpkg-dist,.dpkg-old", _SEND_SIGHUP, "tcp", 53),
    "dhcpd": LabDaemon(_DHCPD, "exit 3", "udp", 67),
    "dhcpd6": LabDaemon(_DHCPD6, "exit 3", "udp", 547),
    "kea-dhcp4": LabDaemon(_build_background_command("kea-dhcp4 -c /etc/kea/kea-dhcp4.conf"), _SEND_SIGHUP, "udp", 67),
    "kea-dhcp6": LabDaemon(_build_background_command("kea-dhcp6 -c /etc/kea/kea-dhcp6.conf"), _SEND_SIGHUP, "udp", 547),
    # The clock is not namespaced: -x keeps chronyd from setting it.
    "chronyd": LabDaemon('faketime -f "$(cat /etc/chrony/offset)" chronyd -x -u root', "exit 3", "udp", 123),
    "docker-registry": LabDaemon(
        _build_background_command("docker-registry serve /etc/registry/config.yml"), "exit 3", "tcp", 5000
    ),
    "token-service": LabDaemon(
        _build_background_command("/usr/bin/python3 /etc/token_service.py"), "exit 3", "tcp", 5001
    ),
    "keepalived": LabDaemon(
        _build_background_command("keepalived --dont-fork --vrrp -p /run/own.pid"), _SEND_SIGHUP, "", 0
    ),
    "vcsim": LabDaemon(_build_background_command(_VCSIM), "exit 3", "tcp", 8989),
    "vcenter-front": LabDaemon(
        _build_background_command("/usr/bin/python3 /etc/vcenter/front.py"), "exit 3", "tcp", 443
    ),
    "nginx": LabDaemon(_build_background_command("nginx -e stderr -g 'daemon off;'"), _SEND_SIGHUP, "tcp", 80),
    "web": LabDaemon(
        _build_background_command("nginx -e stderr -c /etc/nginx/boot.conf -g 'daemon off;'"), _SEND_SIGHUP, "tcp", 8080
    ),
    "tftp": LabDaemon("dnsmasq -x $pidfile -C /etc/tftp.conf", _SEND_SIGHUP, "udp", 69),
    "etcd": LabDaemon(_build_background_command(_ETCD), "exit 3", "tcp", 2379),
    "kube-apiserver": LabDaemon(_build_background_command(_KUBE), "exit 3", "tcp", 6443),
    "squid": LabDaemon(_build_background_command("squid -N -d 1"), _SEND_SIGHUP, "tcp", 3128),
}


def install_daemon(host, name, service=None):
    script = INIT_SCRIPT.format(name=name, start=DAEMONS[name].start, reload=DAEMONS[name].reload)
    host.write(f"/etc/init.d/{service or name}", script, 0o755)
    host.path("/etc/dnsmasq.d").mkdir(exist_ok=True)


def start_daemon(host, name, service=None):
    """Start the daemon `name` on `host` under the service name `service`, and wait until it is ready."""
    install_daemon(host, name, service)
    host.run(f"/etc/init.d/{service or name} start")
    _wait_until_ready(host, name)


def start_daemons(host, names):
    """Start the daemons `names`, which must not depend on one another, and then wait until all are ready."""
    for name in names:
        install_daemon(host, name)
    host.run(" && ".join(f"/etc/init.d/{name} start" for name in names))
    for name in names:
        _wait_until_ready(host, name)


def _wait_until_ready(host, name):
    daemon = DAEMONS[name]
    if name == "named":
        log = host.path("/run/named/log")
        wait_until(lambda: log.exists() and b" running\n" in log.read_bytes(), "named to load its zones")
    if daemon.port:
        wait_until(lambda: host.is_listening(daemon.protocol, daemon.port), f"{name} on {host.name}", 120)


def build_sshd_files(key_directory):
    return {
        "/etc/ssh/lab_key": (key_directory / "key").read_text(),
        "/etc/ssh/lab_users": (key_directory / "key.pub").read_text(),
        "/etc/ssh/sshd_config": "HostKey /etc/ssh/lab_key\nAuthorizedKeysFile /etc/ssh/lab_users\nStrictModes no\n"
        "UsePAM no\nKexAlgorithms curve25519-sha256\nSubsystem sftp internal-sftp\n",
    }


def start_sshd(host, key_directory):
    for path, text in build_sshd_files(key_directory).items():
        host.write(path, text, 0o600 if path.endswith("lab_key") else 0o644)
    host.write(
        "/etc/sudoers",
        "Defaults secure_path=/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin\nALL ALL=(ALL) NOPASSWD: ALL\n",
        0o440,
    )
    host.write(
        "/etc/pam.d/sudo",
        "".join(f"{module_type} required pam_permit.so\n" for module_type in ("auth", "account", "session")),
    )
    host.run("/usr/sbin/sshd")
    wait_until(lambda: host.is_listening("tcp", 22), f"sshd on {host.name}")


def start_firewalld(host):
    host.run("dbus-daemon --system --fork")
    host.run("sed -i -E 's/^IPv6_rpfilter=.*/IPv6_rpfilter=no/' /etc/firewalld/firewalld.conf")
    host.spawn("firewalld --nofork")
    wait_until(lambda: host.is_successful("firewall-cmd --state"), "firewalld", 60)


def start_keepalived(host, router_id, *addresses):
    """Start keepalived as the VRRP master of `router_id`, and wait until it has assigned `addresses`."""
    config = f"vrrp_instance own {{\n state MASTER\n priority 255\n interface eth0\n virtual_router_id {router_id}\n"
    config += " virtual_ipaddress {\n" + "".join(f"  {address}\n" for address in addresses) + " }\n}\n"
    host.write("/etc/keepalived/keepalived.conf", config)
    start_daemon(host, "keepalived")
    wait_until(lambda: f"{addresses[0]}/" in host.run("ip address"), "keepalived to assign its address")
