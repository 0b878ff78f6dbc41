"""A host that boots real systemd from a private root, with RHEL's paths and service names."""

import contextlib
import os
import subprocess
from pathlib import Path

from . import configs, daemons
from .network import Host, wait_until

ROOT = "/run/machine/root"
NAMED = "/etc/named.conf"
CHROOT = "/var/named/chroot"
_CONTAINER = Path(__file__).with_name("container.sh")
_UNITS = {
    "named": "Type=forking\nPIDFile=/run/named/named.pid\nRuntimeDirectory=named\nRuntimeDirectoryMode=0777\n"
    f"ExecStart=/usr/sbin/named -n 1 -u named -c {NAMED}\nExecReload=/bin/kill -HUP $MAINPID",
    "dhcpd": "ExecStart=/usr/sbin/dhcpd -f -cf /etc/dhcp/dhcpd.conf -lf /var/lib/dhcpd/dhcpd.leases --no-pid",
    "sshd": "RuntimeDirectory=sshd\nExecStart=/usr/sbin/sshd -D",
}
# As on RHEL: the config file is bind-mounted over an empty file, and the zone directory contains the chroot.
_CHROOT_SCRIPT = f"""set -e
systemctl stop named
mkdir -p /run/named {CHROOT}/{{dev,etc,run/named,var/named}}
chmod 777 /run/named
for file in /dev/null /dev/urandom {NAMED}; do touch {CHROOT}$file; mount --bind $file {CHROOT}$file; done
for directory in /run/named /var/named; do mount --bind --make-private $directory {CHROOT}$directory; done
ln -s ../run {CHROOT}/var/run
sed '/^RuntimeDirectory/d; s#^ExecStart.*#& -t {CHROOT}#; s#^PIDFile=#&{CHROOT}#' /etc/systemd/system/named.service \\
    > /etc/systemd/system/named-chroot.service
systemctl daemon-reload
systemctl start named-chroot
"""
# Replaces the packages' maintainer scripts, and adapts the root to RHEL's layout.
_POST_INSTALL_SCRIPT = """set -e
ldconfig -r .
rm -r var/run etc/bind etc/init.d
ln -s /run var/run
chown 25:25 var/named
ln -s org.fedoraproject.FirewallD1.server.policy.choice usr/share/polkit-1/actions/org.fedoraproject.FirewallD1.policy
sed -i -E 's/^IPv6_rpfilter=.*/IPv6_rpfilter=no/' etc/firewalld/firewalld.conf
sed -i '/<.zone>/i <service name="dns"/>' usr/lib/firewalld/zones/public.xml
sed -i 's#/run/haproxy/admin.sock#/run/haproxy.sock#' etc/haproxy/haproxy.cfg
"""
_ALL_SERVICES_ACTIVE = (
    "systemctl is-active firewalld && systemctl is-active haproxy named dhcpd sshd | grep -c ^active | grep 4"
)
_ACCOUNTS = {"root": 0, "named": 25, "haproxy": 188, "sshd": 74, "messagebus": 81, "polkitd": 114, "nobody": 65534}


class SystemdHost(Host):
    """A systemd container inside the namespaces of a Host. After `start_systemd`, commands run in the container."""

    def __init__(self, name):
        super().__init__(name)
        self._cgroup = f"lab-{os.urandom(4).hex()}"

    def start_systemd(self, cluster, key_directory):
        packages = os.environ["GROUNDCREW_LAB_PACKAGES"] + "-system"
        self.run(f"mkdir -p /run/machine && cp -r --preserve=mode {packages} {ROOT}")
        files = {**cluster.render_haproxy(), **cluster.render_dhcpd(), **daemons.build_sshd_files(key_directory)}
        for path, text in cluster.render_named().items():
            rhel_path = NAMED if path == configs.NAMED else path.replace("/var/cache/bind", "/var/named")
            files[rhel_path] = text.replace("/var/cache/bind", "/var/named")
        units = " ".join(f"{name}.service" for name in _UNITS)
        files |= {f"/etc/systemd/system/{name}.service": f"[Service]\n{body}\n" for name, body in _UNITS.items()}
        files |= {
            "/etc/passwd": "".join(f"{name}:x:{uid}:{uid}::/root:/bin/sh\n" for name, uid in _ACCOUNTS.items()),
            "/etc/group": "".join(f"{name}:x:{uid}:\n" for name, uid in _ACCOUNTS.items()),
            "/etc/shadow": "root:*:19000::::::\n",
            "/etc/hosts": f"127.0.0.1 localhost {self.name}\n",
            "/etc/resolv.conf": "nameserver 127.0.0.1\n",
            "/etc/machine-id": os.urandom(16).hex() + "\n",
            "/var/lib/dhcpd/dhcpd.leases": "",
            "/etc/systemd/system/lab.target": f"[Unit]\nWants=dbus.socket firewalld.service haproxy.service {units}\n",
        }
        for path, text in files.items():
            self.write(ROOT + path, text, 0o600 if path.endswith("lab_key") else 0o644)
        self.run(f"cd {ROOT}\n{_POST_INSTALL_SCRIPT}")
        self.spawn(f"{_CONTAINER} boot {ROOT} {self._cgroup}")
        wait_until(self._find_systemd_pid, "systemd to start")
        self.pid = self._find_systemd_pid()
        wait_until(lambda: self.is_successful(_ALL_SERVICES_ACTIVE), "the services to be active", 90)

    def move_named_into_chroot(self):
        self.run(_CHROOT_SCRIPT)
        wait_until(lambda: self.is_listening("tcp", 53), "named")

    def _find_systemd_pid(self):
        network_namespace = os.readlink(f"/proc/{self.pid}/ns/net")
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (process / "comm").read_text() == "systemd\n" and os.readlink(
                    process / "ns/net"
                ) == network_namespace:
                    return int(process.name)
        return None

    def stop(self):
        super().stop()
        subprocess.run([_CONTAINER, "clean", self._cgroup], check=False)
