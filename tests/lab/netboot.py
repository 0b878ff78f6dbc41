"""Configures a site's helper as a boot server: PXELINUX (BIOS) and GRUB (UEFI) over TFTP, and images over HTTP."""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from ansible_collections.groundcrew.openshift.plugins.module_utils._boot.model import BootMachine
from ansible_collections.groundcrew.openshift.plugins.module_utils._boot.tracing import trace_machines
from ansible_collections.groundcrew.openshift.plugins.module_utils._json import to_json

from . import boot_images, configs, daemons
from . import install_directory as installer
from .direct import run_on_host
from .network import wait_until

TOOLS = Path(os.environ.get("GROUNDCREW_LAB_PACKAGES", "")).parent / "boot"
TFTP = "/var/lib/tftpboot"
WWW = "/var/www/html"
WEB = "http://192.0.2.2:8080"
TFTP_LOG = "/run/tftp.log"
WEB_LOG = "/run/web.log"
LOADERS = {
    "pxelinux.0": "usr/lib/PXELINUX/pxelinux.0",
    "lpxelinux.0": "usr/lib/PXELINUX/lpxelinux.0",
    **{f"{name}.c32": f"usr/lib/syslinux/modules/bios/{name}.c32" for name in ("ldlinux", "menu", "libutil")},
    "grubx64.efi": "usr/lib/grub/x86_64-efi/monolithic/grubnetx64.efi",
    "shimx64.efi": "usr/lib/shim/shimx64.efi",
    "undionly.kpxe": "usr/lib/ipxe/undionly.kpxe",
    "snponly.efi": "usr/lib/ipxe/snponly.efi",
}
_DHCPD = """option arch code 93 = unsigned integer 16;
next-server 192.0.2.2;
if exists user-class and option user-class = "iPXE" {{ filename "{ipxe}"; }}
elsif option arch = 00:07 {{ filename "{uefi}"; }}
elsif option arch = 00:00 {{ filename "{bios}"; }}
"""
_DNSMASQ = """dhcp-match=set:uefi,option:client-arch,7
dhcp-match=set:bios,option:client-arch,0
dhcp-userclass=set:ipxe,iPXE
dhcp-boot=tag:bios,tag:!ipxe,{bios}
dhcp-boot=tag:uefi,tag:!ipxe,{uefi}
dhcp-boot=tag:ipxe,{ipxe}
"""
_NGINX = f"""user nobody nogroup; pid /run/web-own.pid; events {{}}
http {{
    log_format sent '$uri $status $bytes_sent';
    access_log {WEB_LOG} sent;
    client_body_temp_path /run/web; proxy_temp_path /run/web; fastcgi_temp_path /run/web;
    uwsgi_temp_path /run/web; scgi_temp_path /run/web;
    server {{
        listen 8080;
        root {WWW};
        include /etc/nginx/boot.d/*;
    }}
}}
"""


def build_kernel_arguments(role, extra_arguments=""):
    install = f"coreos.inst.install_dev=/dev/sda coreos.inst.ignition_url={WEB}/{role}.ign"
    return f"coreos.live.rootfs_url={WEB}/rootfs.img {install} {extra_arguments}".strip()


def build_static_ip_arguments(node, extra_arguments="nameserver=192.0.2.2"):
    return f"ip={node.get_ip()}::192.0.2.1:255.255.255.0:{node.name}.{configs.DOMAIN}:ens3:none {extra_arguments}"


def render_pxelinux_menu(role, extra_arguments=""):
    append = f"initrd=initramfs.img {build_kernel_arguments(role, extra_arguments)}"
    return f"DEFAULT install\nLABEL install\n  KERNEL kernel\n  APPEND {append}\n"


def render_grub_menu(role, extra_arguments=""):
    entry = f"  linux /kernel {build_kernel_arguments(role, extra_arguments)}\n  initrd /initramfs.img\n"
    return f"set timeout=0\nmenuentry 'Install' {{\n{entry}}}\n"


def render_ipxe_script(role, extra_arguments=""):
    arguments = build_kernel_arguments(role, extra_arguments)
    return f"#!ipxe\nkernel /kernel initrd=main {arguments}\ninitrd --name main /initramfs.img\nboot\n"


def get_pxelinux_path(node):
    return f"{TFTP}/pxelinux.cfg/01-{node.mac.replace(':', '-')}"


def get_grub_path(node):
    return f"{TFTP}/grub/{node.mac}.cfg"


def get_ipxe_path(node):
    return f"{WWW}/ipxe/{node.mac.replace(':', '-')}.ipxe"


class BootServer:
    def __init__(self, site, in_inventory=True):
        self.site = site
        self.host = site.helper
        self.dhcp_file = configs.DHCPD if configs.DHCPD in site.owners else configs.DNSMASQ
        self._base_dhcp_config = self.host.read(self.dhcp_file)
        self.ignitions = installer.simulate_create_ignition_configs(site.install_config)
        installer.write_files(site.directory, self.ignitions)
        site.variables["preflight_version"] = "4.16"
        if in_inventory:
            site.groups["boot_servers"] = ["helper"]
        self.reset_files()
        tftp_config = f"port=0\nuser=nobody\nenable-tftp\ntftp-root={TFTP}\nlog-facility={TFTP_LOG}\n"
        site.serve(self.host, "tftp", {"/etc/tftp.conf": tftp_config})
        site.serve(self.host, "web", {"/etc/nginx/boot.conf": _NGINX})
        self.configure_dhcp()

    def reset_files(self):
        """Restore all served files, and clear the logs."""
        host = self.host
        host.run(f"rm -rf {TFTP}/* {WWW}/*; mkdir -p {TFTP} {WWW}; chmod 755 {WWW}; truncate -s 0 {TFTP_LOG} {WEB_LOG}")
        for name, source in LOADERS.items():
            shutil.copyfile(TOOLS / source, host.path(f"{TFTP}/{name}"))
        for directory in (TFTP, WWW):
            host.path(f"{directory}/kernel").write_bytes(boot_images.build_kernel())
            boot_images.write_initramfs(host.path(f"{directory}/initramfs.img"))
        boot_images.write_rootfs(host.path(f"{WWW}/rootfs.img"))
        for name, content in self.ignitions.items():
            if name.endswith(".ign"):
                host.write(f"{WWW}/{name}", content)
        host.write(f"{TFTP}/grub/grub.cfg", "configfile /grub/${net_default_mac}.cfg\n")
        host.write(f"{WWW}/boot.ipxe", "#!ipxe\nchain ipxe/${mac:hexhyp}.ipxe\n")
        for node in self.site.cluster.nodes:
            self.write_menus(node, node.role)

    def write_menus(self, node, role, extra_arguments=""):
        self.host.write(get_pxelinux_path(node), render_pxelinux_menu(role, extra_arguments))
        self.host.write(get_grub_path(node), render_grub_menu(role, extra_arguments))
        self.host.write(get_ipxe_path(node), render_ipxe_script(role, extra_arguments))

    def configure_dhcp(self, bios="pxelinux.0", uefi="grubx64.efi", ipxe=None, lines=None):
        """Set the boot files that DHCP offers. Without `ipxe`, iPXE clients get the file of their firmware type."""
        template = _DHCPD if self.dhcp_file == configs.DHCPD else _DNSMASQ
        if not ipxe:
            template = re.sub(r"if exists.*\nels|dhcp-userclass.*\n|dhcp-boot=tag:ipxe.*\n", "", template)
        text = self._base_dhcp_config + (template.format(bios=bios, uefi=uefi, ipxe=ipxe) if lines is None else lines)
        if text != self.host.read(self.dhcp_file):
            self.site.rewrite(self.dhcp_file, text)

    def configure_ipxe_dhcp(self):
        self.configure_dhcp("undionly.kpxe", "snponly.efi", f"{WEB}/boot.ipxe")

    def configure_web(self, directives):
        self.host.write("/etc/nginx/boot.d/own", directives)
        self.site.stop("web")
        daemons.start_daemon(self.host, "web")

    def get_served_paths(self):
        """Return the paths that were served, completely or in part, since the logs were cleared."""
        tftp_paths = re.findall(rf"(?:sent|failed sending) {TFTP}(\S+) to", self.host.read(TFTP_LOG))
        http_paths = re.findall(r"(?m)^(\S+) 20[06] ", self.host.read(WEB_LOG))
        return {re.sub("/+", "/", path) for path in (*tftp_paths, *http_paths)}

    def get_missing_paths(self):
        tftp_paths = re.findall(rf"file {TFTP}(\S+) not found", self.host.read(TFTP_LOG))
        http_paths = re.findall(r"(?m)^(\S+) 404 ", self.host.read(WEB_LOG))
        return {re.sub("/+", "/", path) for path in (*tftp_paths, *http_paths)}

    def clear_logs(self):
        self.host.run(f"truncate -s 0 {TFTP_LOG} {WEB_LOG}")

    @contextmanager
    def run_machine(self, mac, uefi=False):
        """Run a QEMU machine with `mac`. With BIOS its NIC runs iPXE; with `uefi` it uses the firmware's PXE client."""
        switch = self.site.switch
        switch.run("ip tuntap add vm mode tap && ip link set vm master br0 up")
        rom_options = [word for name in ("qemu", "seabios") for word in ("-L", TOOLS / "usr/share" / name)]
        firmware = ["-bios", TOOLS / "usr/share/ovmf/OVMF.fd"] if uefi else []
        nic = "virtio-net-pci,romfile=" if uefi else f"e1000,romfile={TOOLS}/usr/lib/ipxe/qemu/efi-e1000.rom"
        command = [
            *(
                "nsenter",
                f"--target={switch.pid}",
                "--net",
                TOOLS / "usr/bin/qemu-system-x86_64",
                *rom_options,
                *firmware,
            ),
            *(
                "-m",
                "256",
                "-nodefaults",
                "-machine",
                "graphics=off",
                "-display",
                "none",
                "-serial",
                "stdio",
                "-no-reboot",
            ),
            *("-netdev", "tap,id=n,ifname=vm,script=no", "-device", "virtio-rng-pci"),
            *("-device", f"{nic},netdev=n,mac={mac},bootindex=1"),
        ]
        # QEMU makes its output non-blocking, which later tests would inherit.
        with subprocess.Popen(
            command,
            env=get_tool_environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ) as process:
            try:
                yield process
            finally:
                process.kill()
        switch.run("ip link delete vm")


def get_tool_environment():
    libraries = TOOLS / "usr/lib/x86_64-linux-gnu"
    return os.environ | {"LD_LIBRARY_PATH": str(libraries), "QEMU_MODULE_DIR": str(libraries / "qemu")}


def wait_until_fetched(server, paths, seconds=300):
    wait_until(
        lambda: paths <= server.get_served_paths() | server.get_missing_paths(),
        f"the machine to request {paths}",
        seconds,
    )


def trace_nodes(site, nodes):
    """Return the boot traces of `nodes` from the controller, as JSON."""
    machines = [BootMachine(node.mac, node.get_ip(), role=node.role, domain=configs.DOMAIN) for node in nodes]
    return run_on_host(site.controller, lambda: to_json(trace_machines(machines, 3)))


def get_predicted_paths(boot_path):
    """Return the sets of served and of missing paths in the JSON `boot_path`."""
    entry = boot_path["entry"] or {"images": [], "configs": []}
    resources = [*entry["images"], *entry["configs"]]
    paths_by_outcome = {"served": set(), "missing": set()}
    for fetch in [*boot_path["fetches"], *(resource["fetch"] for resource in resources)]:
        path = "/" + fetch["url"].split("/", 3)[3].partition("?")[0]
        paths_by_outcome.setdefault(fetch["outcome"], set()).add(re.sub("/+", "/", path))
    return paths_by_outcome["served"], paths_by_outcome["missing"]
