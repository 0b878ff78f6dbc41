"""Boot repairs on a server that another cluster and other machines also boot from."""

import json
import os
import signal

import pytest

from tests.lab import configs, daemons, netboot
from tests.lab import install_directory as installer
from tests.lab.certificates import Certificate
from tests.lab.direct import remediate, run_checks, undo_on_host
from tests.lab.netboot import TFTP, WEB, WWW

BOOTSTRAP, MASTER, WORKER, OTHER_WORKER = NODES = configs.make_nodes(masters=1, workers=2)
DEFAULT = f"{TFTP}/pxelinux.cfg/default"
REQUESTED = {"only": "boot", "fix": "boot.menu,boot.ignition"}
ENTRIES_REQUESTED = {"only": "boot", "fix": "boot.menu"}
CHANGED = [("fix_boot", "helper", "changed")]
FOREIGN_IGNITION = installer.make_pointer_ignition(
    Certificate("root-ca"), source="https://api-int.prod.example.test:22623/config/master"
)


@pytest.fixture
def server(build):
    boot_server = netboot.BootServer(build(configs.Cluster(NODES), "dnsmasq", ["dhcpd"], balancer=False))
    boot_server.host.write(DEFAULT, "DEFAULT disk\nLABEL disk\n  LOCALBOOT 0\n")
    boot_server.host.write(f"{WWW}/prod/master.ign", FOREIGN_IGNITION, 0o644)
    return boot_server


def snapshot_files(server):
    output = server.host.run(f"find {TFTP} {WWW} ! -type d -size -2M -printf '%m ' -exec md5sum {{}} ';'")
    return {line.split()[2]: line for line in output.splitlines()}


def get_changed_paths(server, before):
    after = snapshot_files(server)
    return {path for path in {*before, *after} if before.get(path) != after.get(path)}


def make_stale(server, *names):
    old = installer.simulate_create_ignition_configs(server.site.install_config)
    for name in names:
        server.host.write(f"{WWW}/{name}", old[name])


def test_files_and_entries_are_repaired_and_undone(server):
    make_stale(server, "bootstrap.ign", "master.ign")
    server.host.run(
        f"chmod 600 {WWW}/master.ign {TFTP}/kernel; rm {WWW}/worker.ign {netboot.get_pxelinux_path(WORKER)}"
    )
    server.host.write(netboot.get_grub_path(MASTER), netboot.render_grub_menu("worker"))
    before = snapshot_files(server)
    dry_run = server.site.remediate("--check", "--diff", **REQUESTED)
    assert dry_run.changes == [("fix_boot", "helper", "would_change")]
    assert get_changed_paths(server, before) == set()

    run = server.site.remediate("-vvvv", "--diff", **REQUESTED)
    assert run.faults == {}
    assert set(run.changes) == set(CHANGED)
    assert run.steps["boot"] == "proved"
    assert get_changed_paths(server, before) == {
        *(f"{WWW}/{role}.ign" for role in ("bootstrap", "master", "worker")),
        *(f"{TFTP}/kernel", netboot.get_pxelinux_path(WORKER), netboot.get_grub_path(MASTER)),
    }
    assert server.site.controller.run(f"curl -s {WEB}/prod/master.ign") == FOREIGN_IGNITION

    undo_run = server.site.undo("--diff")
    assert undo_run.status == 0
    assert get_changed_paths(server, before) == set()
    key = json.loads(server.ignitions["bootstrap.ign"])["storage"]["files"][2]["contents"]["source"][-80:]
    assert not any(text in run.output + undo_run.output for text in (key, "eyJpZ25pdGlvbiI6", "certificateAuthorities"))


@pytest.mark.parametrize("script", ["chmod 600", "rm"])
def test_bootstrap_ign_is_published_only_on_request(server, script):
    server.host.run(f"{script} {WWW}/bootstrap.ign")
    run = remediate(server.site, only="boot")
    assert run.failed == {"boot.ignition"}
    assert run.changes == []
    assert run.get_findings("boot.ignition", "fail")[0]["on_request"] is True
    run = remediate(server.site, only="boot", fix="boot.ignition")
    assert run.faults == {}
    assert run.changes == CHANGED


def test_foreign_and_shared_files_are_not_modified(server):
    server.host.write(f"{WWW}/master.ign", FOREIGN_IGNITION)
    with_additions = json.loads(installer.simulate_create_ignition_configs(server.site.install_config)["worker.ign"])
    server.host.write(f"{WWW}/worker.ign", json.dumps({**with_additions, "passwd": {"users": [{"name": "core"}]}}))
    server.host.write(f"{TFTP}/pxelinux.cfg/workers", netboot.render_pxelinux_menu("worker"))
    server.host.run(f"ln -sf workers {netboot.get_pxelinux_path(BOOTSTRAP)}")
    before = snapshot_files(server)
    run = remediate(server.site, **ENTRIES_REQUESTED)
    assert run.failed == {"boot.menu", "boot.ignition"}
    assert get_changed_paths(server, before) == set()
    assert "is a link" in run.change_messages


def make_file_edit(name, old, new):
    return lambda server: server.host.write(f"{WWW}/{name}", server.host.read(f"{WWW}/{name}").replace(old, new, 1))


def test_destructive_or_exposing_repairs_are_not_applied(server):
    master_menu = netboot.get_pxelinux_path(MASTER)
    worker_menu = netboot.get_pxelinux_path(WORKER)
    wrong_role = f"sed -i s/master.ign/worker.ign/ {master_menu}"
    scripts = [
        f"{wrong_role}; ln -sf {master_menu} {DEFAULT}",
        f"{wrong_role}; echo INCLUDE {master_menu.removeprefix(TFTP + '/')} > {DEFAULT}",
        f"mv {master_menu} {master_menu}.installed",
        f"rm {master_menu}; sed -i s/sda/vda/ {worker_menu}",
        f"rm {worker_menu}; sed -i 's/APPEND/& ifname=a:{OTHER_WORKER.mac}/' {netboot.get_pxelinux_path(OTHER_WORKER)}",
        f"cd {WWW}; cp bootstrap.ign keys; chmod 600 keys; ln -sf keys worker.ign",
        f"sed -i 's/}}$/,}}/' {WWW}/worker.ign",
    ]
    changes = [lambda server, script=script: server.host.run(script) for script in scripts]
    changes.append(make_file_edit("bootstrap.ign", '"files": [', '"files": [{"path": "/etc/hostname"}, '))
    changes.append(make_file_edit("worker.ign", '"merge": [', '"merge": [{"source": "data:,"}, '))
    for index, change in enumerate(changes):
        server.reset_files()
        make_stale(server, *{changes[-2]: ["bootstrap.ign"], changes[-1]: ["worker.ign"]}.get(change, []))
        change(server)
        before = snapshot_files(server)
        assert remediate(server.site, **ENTRIES_REQUESTED).failed, index
        assert get_changed_paths(server, before) == set(), index


def test_menu_entry_is_refused_for_running_machine(server):
    server.site.add_host("running", WORKER.number, ssh=False)
    server.host.run(f"rm {netboot.get_pxelinux_path(WORKER)}")
    run = remediate(server.site, **ENTRIES_REQUESTED)
    assert run.changes == [("fix_boot", "helper", "refused")]
    assert not server.host.is_successful(f"test -e {netboot.get_pxelinux_path(WORKER)}")


def test_new_entry_gets_node_address_and_shared_menu_is_unchanged(server):
    server.configure_dhcp(uefi="")
    server.write_menus(OTHER_WORKER, "worker", netboot.build_static_ip_arguments(OTHER_WORKER))
    server.host.run(
        f"cd {TFTP}; rm {netboot.get_pxelinux_path(WORKER)}; cp {netboot.get_pxelinux_path(MASTER)} {DEFAULT}"
    )
    run = remediate(server.site, **ENTRIES_REQUESTED)
    assert run.failed == set()
    assert server.host.read(DEFAULT) == netboot.render_pxelinux_menu("master")
    assert server.host.read(netboot.get_pxelinux_path(WORKER)) == netboot.render_pxelinux_menu(
        "worker", netboot.build_static_ip_arguments(WORKER)
    )


def test_change_is_rolled_back_if_server_does_not_serve_it(server):
    server.configure_web("location = /master.ign { return 403; }\n")
    server.host.run(f"chmod 600 {WWW}/master.ign")
    before = snapshot_files(server)
    run = remediate(server.site, only="boot")
    assert run.changes == [("fix_boot", "helper", "rolled_back")]
    assert get_changed_paths(server, before) == set()


def test_undo_reverts_killed_repair(server):
    def kill_during_verification():
        from ansible_collections.groundcrew.openshift.plugins.module_utils._boot import edit

        edit._verify_served = lambda _: os.kill(os.getpid(), signal.SIGKILL)

    make_stale(server, "master.ign")
    before = snapshot_files(server)
    remediate(server.site, kill_during_verification, only="boot")
    assert "is not finished" in run_checks(server.site, only="boot").get_text("boot.menu")
    undo_on_host(server.host)
    assert get_changed_paths(server, before) == set()


def test_selinux_label_is_restored_and_undone(server):
    """SELinux cannot run in the lab, so nginx denies a file while a marker file exists next to it."""
    label = "/usr/bin/python3 -c 'import os, sys; os.setxattr(sys.argv[2], \"security.selinux\", sys.argv[1].encode())'"
    tools = {
        "getenforce": "echo Enforcing",
        "chcon": f'{label} "$@"; touch "$2.denied"',
        "restorecon": f'{label} system_u:object_r:httpd_sys_content_t:s0 "$1"; rm "$1.denied"',
    }
    server.host.run("mount -t tmpfs lab /usr/local/sbin")
    for name, script in tools.items():
        server.host.write(f"/usr/local/sbin/{name}", f"#!/bin/sh\n{script}\n", 0o755)
    server.configure_web("if (-f $request_filename.denied) { return 403; }\n")
    server.host.run(f"/usr/local/sbin/chcon unconfined_u:object_r:admin_home_t:s0 {WWW}/master.ign")
    assert "admin_home_t" in run_checks(server.site, only="boot").get_text("boot.ignition")
    run = remediate(server.site, only="boot")
    assert run.faults == {}
    assert run.changes == CHANGED
    undo_on_host(server.host)
    assert "admin_home_t" in run_checks(server.site, only="boot").get_text("boot.ignition")


def test_ports_are_opened_to_the_machine_network(server):
    daemons.start_firewalld(server.host)
    server.host.run("firewall-cmd --add-service=dhcp --add-service=dns")
    run = remediate(server.site, only="boot", timeout=2)
    assert run.faults == {}
    assert set(run.changes) == set(CHANGED)
    rules = server.host.run("firewall-cmd --permanent --list-rich-rules")
    assert all(f'"192.0.2.0/24" port port="{port}' in rules for port in ('69" protocol="udp', '8080" protocol="tcp'))
    assert server.site.run_dig("api.lab.example.test") == ["192.0.2.2"]
