"""Real firmware and loaders in QEMU must request the same files as the boot checks."""

import time

import pytest

from tests.lab import netboot
from tests.lab.configs import LabNode
from tests.lab.direct import run_checks
from tests.lab.netboot import TFTP, WEB, WWW

NODE = LabNode("master-0", "master", 11)
# The live system fetches these, and the test kernel halts before that.
FETCHED_BY_INITRAMFS = (".ign", "rootfs.img")


def write_or_delete(server, files):
    for path, text in files.items():
        if text is None:
            server.host.path(path).unlink()
        else:
            server.host.write(path, text)


def copy_images(server, directory):
    server.host.run(f"mkdir -p {directory} && cp {TFTP}/kernel {TFTP}/initramfs.img {directory}")


def configure_menu_by_address(server):
    write_or_delete(
        server,
        {netboot.get_pxelinux_path(NODE): None, f"{TFTP}/pxelinux.cfg/C000020": netboot.render_pxelinux_menu("master")},
    )


def configure_pxelinux_menu(server):
    copy_images(server, f"{TFTP}/b")
    entry = f"  KERNEL b/kernel\r\n  INITRD b/initramfs.img\r\n  APPEND {netboot.build_kernel_arguments('master')}\r\n"
    menu = "ui menu.c32\r\ntimeout 1\r\nlabel local\r\n  localboot 0\r\nmenu include pxelinux.cfg/more\r\n"
    write_or_delete(
        server,
        {netboot.get_pxelinux_path(NODE): menu, f"{TFTP}/pxelinux.cfg/more": f"label b\r\n menu default\r\n{entry}"},
    )


def configure_subdirectory(server):
    server.host.run(f"cd {TFTP} && mkdir bios && mv lpxelinux.0 ldlinux.c32 pxelinux.cfg bios && cp kernel bios")
    menu = netboot.render_pxelinux_menu("master").replace("KERNEL k", "KERNEL /k").replace("initrd=", f"initrd={WEB}/")
    write_or_delete(server, {netboot.get_pxelinux_path(NODE).replace(TFTP, f"{TFTP}/bios"): menu})
    server.configure_dhcp(bios="bios/lpxelinux.0", uefi="")


def configure_proxy_dhcp(server, lines="next-server 192.0.2.2;\n"):
    server.configure_dhcp(lines=lines)
    proxy = server.site.add_host("proxy", 7, ssh=False)
    services = "pxe-service=x86PC,Install,pxelinux,192.0.2.2\npxe-service=X86-64_EFI,Install,grubx64.efi,192.0.2.2\n"
    proxy.write("/etc/proxy.conf", f"port=0\nuser=root\ndhcp-range=192.0.2.0,proxy\npxe-prompt=Boot,0\n{services}")
    proxy.run("dnsmasq -C /etc/proxy.conf")


def configure_ipxe_menu(server):
    server.configure_ipxe_dhcp()
    script = (
        "#!ipxe\nset base ${next-server}:8080\nchain host/${hostname}x.ipxe || echo none\nmenu\nitem a A\nitem b B\n"
        "choose --timeout 100 --default b pick && goto ${pick}\n:a\nexit\n:b\niseq ${platform} efi && set e .efi ||\n"
        "chain http://${base}/ipxe/${net0/mac:hexhyp}.ipxe?p=${platform}${e}\n"
    )
    write_or_delete(server, {f"{WWW}/boot.ipxe": script})


def configure_grub_conditions(server):
    for directory in ("b", "seen"):
        copy_images(server, f"{WWW}/{directory}")
    server.host.run(f"install -Dm644 {netboot.TOOLS}/usr/lib/grub/x86_64-efi/http.mod {TFTP}/grub/x86_64-efi/http.mod")
    script = f"""set timeout=1
insmod http
if [ "$net_default_mac" = "00:00:00:00:00:01" -o "${{net_default_mac}}" = "{NODE.mac}" ]; then
  set default=ours
fi
if [ -e /kernel ]; then set at=seen; else set at=b; fi
menuentry Disk {{
  exit
}}
menuentry 'Install' --id ours {{
  linux (http,192.0.2.2:8080)/$at/kernel \\
    {netboot.build_kernel_arguments("master")}
  initrd (http,192.0.2.2:8080)/$at/initramfs.img
}}
"""
    write_or_delete(server, {f"{TFTP}/grub/grub.cfg": script.replace("\n", "\r\n")})


def configure_uefi_http(server):
    server.host.run(f"cp {TFTP}/snponly.efi {WWW}")
    lines = f"""if exists user-class and option user-class = "iPXE" {{ filename "{WEB}/boot.ipxe"; }}
elsif substring(option vendor-class-identifier, 0, 10) = "HTTPClient" {{
    option vendor-class-identifier "HTTPClient";
    filename "{WEB}/snponly.efi";
}}
"""
    server.configure_dhcp(lines=lines)


def configure_pxelinux_http(server):
    write_or_delete(
        server,
        {netboot.get_pxelinux_path(NODE): netboot.render_pxelinux_menu("master").replace("KERNEL ", f"KERNEL {WEB}/")},
    )
    server.host.path(f"{TFTP}/kernel").unlink()
    server.configure_dhcp(uefi="")


def make_removal(*paths, setup=lambda server: None):
    def change(server):
        setup(server)
        write_or_delete(server, dict.fromkeys(paths))

    return change


def keep_defaults(server):
    pass


def configure_ipxe(server):
    server.configure_ipxe_dhcp()


BIOS = False
UEFI = True
CASES = {
    "PXELINUX with a menu": (BIOS, configure_pxelinux_menu, set()),
    "GRUB with conditions": (UEFI, configure_grub_conditions, set()),
    "iPXE with a menu": (BIOS, configure_ipxe_menu, set()),
    "PXELINUX": (BIOS, keep_defaults, set()),
    "PXELINUX without a menu": (BIOS, make_removal(netboot.get_pxelinux_path(NODE)), {"boot.menu"}),
    "PXELINUX by address": (BIOS, configure_menu_by_address, set()),
    "PXELINUX in a subdirectory": (BIOS, configure_subdirectory, set()),
    "PXELINUX with the HTTP of iPXE": (BIOS, configure_pxelinux_http, set()),
    "PXELINUX by proxy": (BIOS, configure_proxy_dhcp, set()),
    "PXELINUX without ldlinux": (BIOS, make_removal(f"{TFTP}/ldlinux.c32"), {"boot.loader"}),
    "PXELINUX without libutil": (
        BIOS,
        make_removal(f"{TFTP}/libutil.c32", setup=configure_pxelinux_menu),
        {"boot.loader"},
    ),
    "PXELINUX without initramfs": (BIOS, make_removal(f"{TFTP}/initramfs.img"), {"boot.files"}),
    "iPXE without a script": (BIOS, make_removal(netboot.get_ipxe_path(NODE), setup=configure_ipxe), {"boot.menu"}),
    "GRUB": (UEFI, keep_defaults, set()),
    "GRUB by proxy": (UEFI, configure_proxy_dhcp, set()),
    "GRUB by proxy alone": (UEFI, lambda server: configure_proxy_dhcp(server, ""), {"boot.loader"}),
    "GRUB without HTTP": (
        UEFI,
        make_removal(f"{TFTP}/grub/x86_64-efi/http.mod", setup=configure_grub_conditions),
        {"boot.loader"},
    ),
    "GRUB without a menu": (UEFI, make_removal(netboot.get_grub_path(NODE)), {"boot.menu"}),
    "GRUB after shim": (UEFI, lambda server: server.configure_dhcp(uefi="shimx64.efi"), set()),
    "iPXE with UEFI": (UEFI, configure_ipxe_menu, set()),
    "iPXE with UEFI HTTP": (UEFI, configure_uefi_http, set()),
}


@pytest.mark.parametrize(
    "case", [pytest.param(name, marks=pytest.mark.soak if index > 2 else ()) for index, name in enumerate(CASES)]
)
def test_qemu_machine_fetches_predicted_files(build, case):
    is_uefi, change, failures = CASES[case]
    site = build(netboot.configs.Cluster([NODE]), "dnsmasq", ["dhcpd"], balancer=False)
    server = netboot.BootServer(site)
    change(server)
    (trace,) = netboot.trace_nodes(site, [NODE])
    boot_paths = [boot_path for boot_path in trace["ways"] if (boot_path["firmware"] != "BIOS") == is_uefi]
    served, missed = netboot.get_predicted_paths(
        next((boot_path for boot_path in boot_paths if not boot_path["is_ipxe_card"]), boot_paths[0])
    )
    served = {path for path in served if not path.endswith(FETCHED_BY_INITRAMFS)}
    if not is_uefi:  # The NIC's firmware is already iPXE.
        served -= {"/undionly.kpxe"}
    server.clear_logs()
    with server.run_machine(NODE.mac, is_uefi):
        netboot.wait_until_fetched(server, served | missed)
        time.sleep(1)  # An unexpected request could still follow, and there is no event to wait for.
    assert server.get_served_paths() == served
    assert missed - server.get_missing_paths() == set()
    assert run_checks(site, only="boot").failed == failures
