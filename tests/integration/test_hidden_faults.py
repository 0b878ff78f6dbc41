"""Faults that a simple probe would miss, and valid setups that it would report as broken."""

import lzma
import struct

from ansible_collections.groundcrew.openshift.plugins.module_utils._boot import ipxe_image

from tests.integration.test_rehearsal import run_rehearsal_checks
from tests.lab import configs, netboot, outbound
from tests.lab.direct import run_checks

LZMA_FILTERS = [{"id": lzma.FILTER_LZMA1, "lc": 2, "lp": 0, "pb": 0}]


def build_boot_server(build):
    return netboot.BootServer(build(configs.Cluster(configs.make_nodes(1, 1)), "dnsmasq", ["dhcpd"], balancer=False))


def test_second_dhcp_server_that_pings_for_three_seconds_is_found(build):
    site = build(configs.Cluster(configs.make_nodes(1, 0)), balancer=False)
    rogue_config = "user=root\ndhcp-range=192.0.2.200,192.0.2.220\ndhcp-option=option:router,192.0.2.66\n"
    site.serve(site.add_host("rogue", 66, ssh=False), "dnsmasq", {configs.DNSMASQ: rogue_config})
    assert "Stop the DHCP server on 192.0.2.66" in run_checks(site, only="dhcp").get_text("dhcp.servers")


def test_missing_layer_of_a_mirrored_image_fails(build):
    mirror = outbound.LabMirror(build(configs.Cluster([]), dhcp=[], balancer=False))
    mirror.host.run(f"rm -r /var/lib/registry/docker/registry/v2/repositories/{outbound.CONTENT}/_layers")
    run = run_checks(mirror.site, only="registry", resolvers="192.0.2.2")
    assert "etcd (a layer)" in run.get_text("registry.payload")


def test_script_built_into_a_bios_ipxe_is_followed(build):
    server = build_boot_server(build)
    path = server.host.path(f"{netboot.TFTP}/undionly.kpxe")
    image = path.read_bytes()
    script = f"#!ipxe\ndhcp\nchain {netboot.WEB}/boot.ipxe\n".encode()
    block = lzma.compress(ipxe_image.decompress_image(image) + script, lzma.FORMAT_RAW, filters=LZMA_FILTERS)
    prefix = image[:3072]
    path.write_bytes(prefix + struct.pack("<I", len(block)) + block)
    server.configure_dhcp("undionly.kpxe", "grubx64.efi")
    run = run_checks(server.site, only="boot")
    assert run.faults == {}
    assert run.steps["boot"] == "proved"

    path.write_bytes(prefix + b"another compression" * 2000)
    run = run_checks(server.site, only="boot")
    assert run.faults == {}
    assert run.steps["boot"] == "partial"
    assert "could not be decompressed" in run.get_text("boot.loader", "skip")


def test_member_that_no_source_address_hashes_to_only_warns(build):
    site = build(configs.Cluster(configs.make_nodes(1, 3)), dhcp=[])
    site.groups = {}
    # The weights leave worker-2 one hash bucket in 513.
    weights = {"worker-0": 256, "worker-1": 256, "worker-2": 1}
    sections = site.helper.read(configs.HAPROXY).partition("\nlisten https")[0]
    for port in (443, 80):
        sections += f"\nlisten ingress{port}\n    bind *:{port}\n    mode tcp\n    balance source\n    retries 0\n"
        for node in site.cluster.get_nodes_by_role("worker"):
            sections += f"    server {node.name} {node.get_ip()}:{port} weight {weights[node.name]}\n"
    site.rewrite(configs.HAPROXY, sections)
    run = run_rehearsal_checks(site, only="rehearsal.lb_path", probe_seconds=1)
    assert run.faults == {"rehearsal.lb_path": "warn"}
    assert "hashes by source address" in run.get_text("rehearsal.lb_path", "warn")


def test_menu_named_for_a_uuid_gives_no_false_failure(build):
    server = build_boot_server(build)
    master = server.site.cluster.get_nodes_by_role("master")[0]
    uuid_menu = f"{netboot.TFTP}/pxelinux.cfg/4c4c4544-0042-3510-8052-b4c04f4d3732"
    server.host.run(f"mv {netboot.get_pxelinux_path(master)} {uuid_menu}")
    run = run_checks(server.site, only="boot")
    assert run.failed == set()
    assert run.steps["boot"] == "partial"
    assert uuid_menu in run.get_text("boot.menu", "warn")
