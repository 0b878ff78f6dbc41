"""Runs each boot check on a healthy site and on broken ones, with ISC dhcpd and with dnsmasq."""

import json
import re

import pytest

from tests.lab import boot_images, configs, netboot
from tests.lab import install_directory as installer
from tests.lab.direct import run_checks
from tests.lab.netboot import TFTP, WEB, WWW
from tests.lab.network import wait_until
from tests.lab.site import LabSite

pytestmark = pytest.mark.xdist_group("boot checks")
BOOTSTRAP, MASTER, WORKER, _ = configs.make_nodes(masters=1, workers=2)
CHECKS = {f"boot.{name}" for name in ("offer", "loader", "menu", "files", "arguments", "ignition")}
FOR_EACH_DHCP_DAEMON = pytest.mark.parametrize("dhcp", ["dhcpd", "dnsmasq"])


def make_shell_fault(script):
    return lambda server: server.host.run(script)


def make_offer_fault(*files, **options):
    return lambda server: server.configure_dhcp(*files, **options)


def make_menu_fault(role, extra_arguments=""):
    return lambda server: server.write_menus(MASTER, role, extra_arguments)


def make_edit_fault(old, new):
    def change(server):
        for path in (netboot.get_pxelinux_path(MASTER), netboot.get_grub_path(MASTER)):
            assert old in server.host.read(path)
            server.host.write(path, server.host.read(path).replace(old, new))

    return change


def make_file_fault(name, text):
    return lambda server: server.host.write(f"{WWW}/{name}", text(server) if callable(text) else text)


def generate_other_ignition(server, name="master.ign"):
    return installer.simulate_create_ignition_configs(server.site.install_config)[name]


def render_merging_config(source, **options):
    return json.dumps({"ignition": {"version": "3.2.0", "config": {"merge": [{"source": source, **options}]}}})


def write_other_build(server):
    boot_images.write_rootfs(server.host.path(f"{WWW}/rootfs.img"), "415.92.202402201450-0")


def make_ipxe_fault(apply_fault):
    def change(server):
        server.configure_ipxe_dhcp()
        apply_fault(server)

    return change


@FOR_EACH_DHCP_DAEMON
@pytest.mark.parametrize("ipxe", [False, True], ids=["PXELINUX and GRUB", "iPXE"])
def test_healthy_site_passes_all_boot_checks(boot_servers, dhcp, ipxe):
    server = boot_servers(dhcp)
    if ipxe:
        server.configure_ipxe_dhcp()
    run = run_checks(server.site, only="boot")
    assert run.get_ids("pass") == CHECKS
    assert run.get_ids("warn", "fail", "skip", "error") == set()
    assert run.steps["boot"] == "proved"


# The first six faults cover one check each.
FAULTS = [
    (make_offer_fault("undionly.kpxe", "snponly.efi"), "boot.offer", "iPXE is offered itself"),
    (make_offer_fault("pxelinux.1"), "boot.loader", f"helper:{TFTP}/pxelinux.1"),
    (make_menu_fault("worker"), "boot.menu", f"helper:{netboot.get_pxelinux_path(MASTER)}:4"),
    (make_shell_fault(f"chmod 600 {WWW}/rootfs.img"), "boot.files", "its mode is 0600"),
    (make_edit_fault("inst.install_dev", "inst.installdev"), "boot.arguments", "coreos.inst.installdev may be a typo"),
    (make_file_fault("master.ign", generate_other_ignition), "boot.ignition", "another run"),
    (make_offer_fault("grubx64.efi", "pxelinux.0"), "boot.loader", "is a loader for UEFI"),
    (make_shell_fault(f"rm {TFTP}/ldlinux.c32"), "boot.loader", "ldlinux.c32"),
    (make_shell_fault(f"echo '<html>' > {TFTP}/grubx64.efi"), "boot.loader", "is a web page"),
    (
        make_shell_fault(f"rm {netboot.get_pxelinux_path(MASTER)}"),
        "boot.menu",
        "For master-0 with BIOS, PXELINUX finds no menu",
    ),
    (make_shell_fault(f"chmod 600 {netboot.get_grub_path(MASTER)}"), "boot.menu", "chmod o+r"),
    (make_ipxe_fault(make_file_fault("boot.ipxe", "#!ipxe\nchain boot.ipxe\n")), "boot.menu", "infinite loop"),
    (make_ipxe_fault(make_file_fault("boot.ipxe", "\ufeff#!ipxe\nboot\n")), "boot.loader", "first bytes"),
    (make_ipxe_fault(write_other_build), "boot.files", "different builds"),
    (make_shell_fault(f"truncate -s 500M {WWW}/rootfs.img"), "boot.files", "is truncated"),
    (make_shell_fault(f"cp {TFTP}/initramfs.img {WWW}/rootfs.img"), "boot.files", "is an initramfs"),
    (
        lambda server: server.host.path(f"{TFTP}/kernel").write_bytes(boot_images.build_arm_kernel()),
        "boot.files",
        "is for aarch64",
    ),
    (
        make_edit_fault(f"{WEB}/rootfs", "http://nowhere.example.test/rootfs"),
        "boot.files",
        "does not resolve at 192.0.2.2",
    ),
    (make_edit_fault("192.0.2.2:8080", "127.0.0.1:8080"), "boot.files", "the node itself"),
    (make_edit_fault("192.0.2.2:8080", "typo.example.test:8080"), "boot.files", "does not resolve"),
    (make_menu_fault("master", f"coreos.inst.image_url={WEB}/metal.raw.gz"), "boot.files", "the disk image cannot"),
    (make_edit_fault("/dev/sda", "/dev/sda1"), "boot.arguments", "not a whole disk"),
    (make_menu_fault("master", "ip=::::worker-0:ens3:dhcp"), "boot.arguments", "names it worker-0"),
    (
        make_file_fault("master.ign", render_merging_config("data:,").replace("merge", "append")),
        "boot.ignition",
        "use config.merge",
    ),
    (make_edit_fault(":8080", ":8081"), "boot.files", "connection refused"),
    (make_menu_fault("master", netboot.build_static_ip_arguments(MASTER, "")), "boot.arguments", "no nameserver="),
    (
        make_menu_fault("master", netboot.build_static_ip_arguments(WORKER)),
        "boot.arguments",
        "the plan says 192.0.2.11",
    ),
    (make_edit_fault("coreos.inst.ignition_url", "coreos.inst.ignition"), "boot.arguments", "gets no config"),
    (make_shell_fault(f"cp {WWW}/worker.ign {WWW}/master.ign"), "boot.ignition", "that of a worker"),
    (make_shell_fault(f"chmod 640 {WWW}/bootstrap.ign"), "boot.ignition", "HTTP 403"),
    (
        make_file_fault("master.ign", render_merging_config(f"{WEB}/gone.ign")),
        "boot.ignition",
        "a merged config",
    ),
    (
        make_file_fault("master.ign", render_merging_config("https://api-int.old.example.test:22623/config/master")),
        "boot.ignition",
        "another cluster",
    ),
]


@pytest.mark.parametrize(
    ("dhcp", "change", "check", "expected_text"),
    [(dhcp, *case) for dhcp, cases in (("dhcpd", FAULTS), ("dnsmasq", FAULTS[:6])) for case in cases],
    ids=lambda value: re.sub(r"\W+", " ", value) if isinstance(value, str) else "",
)
def test_one_fault_fails_one_check(boot_servers, dhcp, change, check, expected_text):
    server = boot_servers(dhcp)
    change(server)
    run = run_checks(server.site, only="boot")
    assert run.failed == {check}
    assert run.steps["boot"] == "broken"
    assert expected_text in run.get_text(check)


def test_iso_boot_produces_no_boot_findings(server):
    server.configure_dhcp("gone.0", "gone.efi")
    run = run_checks(server.site, only="boot,dhcp", boot="iso")
    assert run.get_ids("pass", "skip", "warn", "fail") & CHECKS == set()
    assert run.steps["boot"] == "unseen"
    assert server.get_missing_paths() == set()
    server.configure_dhcp(lines="")
    run = run_checks(server.site, skip="registry,lb")
    assert run.get_ids("pass", "skip", "warn", "fail") & CHECKS == set()
    assert run.steps["boot"] == "unseen"
    assert run.report["verdict"] == "ready"
    assert run_checks(server.site, only="boot", boot="pxe").failed == {"boot.offer"}


def test_single_loader_for_all_firmware_warns(server):
    server.configure_dhcp(lines='next-server 192.0.2.2;\nfilename "pxelinux.0";\n')
    run = run_checks(server.site, only="boot")
    assert run.faults == {"boot.offer": "warn"}
    assert run.steps["boot"] == "proved"


def test_foreign_menu_fails_only_with_explicit_pxe(server):
    server.configure_dhcp(uefi="")
    server.host.run(f"rm {TFTP}/pxelinux.cfg/*")
    server.host.write(f"{TFTP}/pxelinux.cfg/default", "default rhel\nlabel rhel\nkernel vmlinuz\nappend inst.ks=x\n")
    assert run_checks(server.site, only="boot").failed == set()
    assert run_checks(server.site, only="boot", boot="pxe").failed == {"boot.menu"}


def test_nodes_without_macs_verify_only_offer_and_loader(server):
    nodes = [{"name": node.name, "role": node.role, "ip": f"192.0.2.{node.number + 50}"} for node in (MASTER, WORKER)]
    run = run_checks(server.site, only="boot", nodes=nodes)
    assert run.faults == {}
    assert run.get_ids("pass") == {"boot.offer", "boot.loader"}
    assert run.steps["boot"] == "partial"


def test_static_arguments_replace_dhcp_and_set_resolvers(server):
    for node in server.site.cluster.nodes:
        server.write_menus(node, node.role, netboot.build_static_ip_arguments(node, "nameserver=192.0.2.9"))
    server.site.drop_lines(configs.DHCPD, "host worker-1")
    run = run_checks(server.site, only="boot,dhcp,dns.resolver", timeout=1.5)
    assert run.failed == {"dns.resolver"}
    assert run.report["plan"]["resolvers"] == ["192.0.2.9"]
    assert run.steps["address"] == "proved"
    assert run.steps["boot"] == "proved"


@pytest.mark.parametrize(
    "path", ["/cblr/svc/op/nopxe/system/master-0", "/unattended/provision?token=1", "/unattended/built", "/redirect"]
)
def test_provisioning_server_urls_are_not_fetched(server, path):
    server.configure_web("location = /redirect { return 302 /unattended/built; }\n")
    make_edit_fault("/master.ign", path)(server)
    run = run_checks(server.site, only="boot")
    assert run.faults == {}
    assert run.steps["boot"] == "partial"
    assert "a real boot" in run.get_text("boot.ignition", "skip")
    assert not re.search("cblr|unattended", server.host.read(netboot.WEB_LOG))


def test_nothing_is_fetched_from_maas(server):
    server.configure_dhcp(ipxe="http://192.0.2.2:5248/ipxe.cfg")
    run = run_checks(server.site, only="boot")
    assert run.faults == {}
    assert server.get_served_paths() == set()
    assert server.get_missing_paths() == set()
    assert "MAAS" in run.get_text("boot.loader", "skip")


def test_matchbox_style_ipxe_script_is_evaluated(server):
    server.configure_ipxe_dhcp()
    query = "uuid=${uuid}&mac=${mac:hexhyp}&domain=${domain}&hostname=${hostname}&serial=${serial}"
    server.host.write(f"{WWW}/boot.ipxe", f"#!ipxe\nchain profile?{query}\n")
    server.configure_web("location = /profile { try_files /ipxe/$arg_mac.ipxe =404; }\n")
    assert run_checks(server.site, only="boot").steps["boot"] == "proved"
    server.host.path(netboot.get_ipxe_path(MASTER)).unlink()
    assert run_checks(server.site, only="boot").faults == {"boot.menu": "fail"}
    server.host.run(f"rm {WWW}/ipxe/*")
    assert run_checks(server.site, only="boot").faults == {"boot.menu": "warn"}


ENDLESS_SERVER_SCRIPT = """
import socket, threading, time
def feed(link, pause):
    link.recv(999); link.sendall(b"HTTP/1.1 200 OK\\r\\n\\r\\n#!ipxe\\n")
    while True: link.sendall(b"#" * (1 if pause else 65536)); time.sleep(pause)
def serve(port, pause):
    with socket.create_server(("", port)) as server:
        while True: threading.Thread(target=feed, args=(server.accept()[0], pause)).start()
silent = socket.create_server(("", 8083))
threading.Thread(target=serve, args=(8081, 0)).start(); serve(8082, 0.2)
"""


def test_endless_files_and_silent_servers_time_out(build):
    server = netboot.BootServer(build(configs.Cluster([MASTER, WORKER]), "dnsmasq", ["dhcpd"], balancer=False))
    server.host.write("/run/endless.py", ENDLESS_SERVER_SCRIPT)
    server.host.spawn("/usr/bin/python3 /run/endless.py")
    wait_until(lambda: server.host.is_listening("tcp", 8082), "the server")
    for port, faults in ((8081, {}), (8082, {"boot.loader": "fail"}), (8083, {"boot.loader": "fail"})):
        server.configure_dhcp("undionly.kpxe", "snponly.efi", f"http://192.0.2.2:{port}/boot.ipxe")
        run = run_checks(server.site, only="boot", timeout=1)
        assert run.faults == faults
        assert run.steps["boot"] == ("broken" if faults else "partial")
    server.host.filter("udp dport 69 drop")
    assert "closes UDP port 69" in run_checks(server.site, only="boot", timeout=1).get_text("boot.loader")


def test_tftp_hpa_works_through_vantage_firewall(build):
    server = netboot.BootServer(build(configs.Cluster([MASTER]), "dnsmasq", ["dhcpd"], balancer=False))
    server.site.stop("tftp")
    server.host.run(f"{netboot.TOOLS}/usr/sbin/in.tftpd --listen --ipv4 --user nobody --secure {TFTP}")
    server.site.controller.filter("ct state established accept; meta l4proto udp drop")
    assert run_checks(server.site, only="boot").steps["boot"] == "proved"
    server.host.run(f"chmod 600 {TFTP}/kernel")
    assert f"chmod o+r {TFTP}/kernel" in run_checks(server.site, only="boot").get_text("boot.files")


def test_output_and_report_contain_no_secret(server):
    url_with_credentials = "http://admin:never-in-any-output@192.0.2.2:8080/master.ign?token=never-in-any-output"
    make_edit_fault(f"{WEB}/master.ign", f"{url_with_credentials} rd.luks.key=never-in-any-output")(server)
    server.host.run(f"rm {WWW}/master.ign")
    run = server.site.run_preflight("-vvv", only="boot")
    all_output = run.output + "".join(path.read_text() for path in server.site.directory.glob("preflight-report/*"))
    key = json.loads(server.ignitions["bootstrap.ign"])["storage"]["files"][2]["contents"]["source"][-80:]
    assert run.failed == {"boot.ignition"}
    assert "never-in-any-output" not in all_output
    assert key not in all_output


def test_large_cluster_is_sampled_until_a_boot_file_is_offered():
    def count_traced_nodes():
        site.run_preflight(only="boot")
        hosts = json.loads((site.directory / "preflight-report/evidence.json").read_text())["hosts"]
        return len(hosts["controller"]["answers"]["walks"])

    with LabSite(configs.Cluster(configs.make_nodes(masters=1, workers=13))) as site:
        assert count_traced_nodes() == 12
        server = netboot.BootServer(site, in_inventory=False)
        last_node = site.cluster.nodes[-1]
        server.write_menus(last_node, "master")
        assert count_traced_nodes() == 15
        assert last_node.name in run_checks(site, only="boot").get_text("boot.menu")
