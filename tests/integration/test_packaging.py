"""Tests of the installed collection, outside the checkout."""

import json
import re
import subprocess

import pytest
from ruamel.yaml import YAML

from tests.integration.repairing import CLOUD_TEST_GROUP
from tests.lab import configs
from tests.lab.site import CHECKOUT, COLD, NEWEST_CORE, OLDEST_CORE, copy_checkout
from tests.lab.vsphere import ADDRESS, NAME, PASSWORD, USER, LabVcenter

MODULES = sorted(path.stem for path in (CHECKOUT / "plugins/modules").glob("[a-z]*.py"))
ROLES = sorted(path.name for path in (CHECKOUT / "roles").iterdir())
load_yaml = YAML(typ="safe").load


def run_successfully(site, *arguments, **options):
    process = site.run_tool(*arguments, **options)
    assert process.returncode == 0, process.stdout
    return process.stdout


def build_tarball(site):
    run_successfully(site, "ansible-galaxy", "collection", "build", CHECKOUT)
    return next(site.directory.glob("*.tar.gz"))


def create_git_repository(site):
    source = copy_checkout(site.directory / "source")
    script = "git init -q && git add . && git -c user.name=lab -c user.email=lab@example.test commit -qm All"
    subprocess.run(script, shell=True, cwd=source, check=True)
    return f"git+file://{source}"


def load_examples(module):
    source = (CHECKOUT / f"plugins/modules/{module}.py").read_text()
    return load_yaml(source.split('EXAMPLES = r"""')[1].partition('"""')[0])


@pytest.mark.parametrize(
    ("source", "environment"),
    [(build_tarball, NEWEST_CORE), (create_git_repository, OLDEST_CORE)],
    ids=["tarball, newest", "git, oldest"],
)
def test_installed_collection_runs_playbooks_and_roles(site, source, environment):
    run_successfully(site, "ansible-galaxy", "collection", "install", source(site), environment=environment)
    version_output = run_successfully(site, "ansible", "--version", environment=environment)
    minor_version = int(re.search(r"core 2\.(\d+)", version_output)[1])
    if environment is OLDEST_CORE:
        assert minor_version == 16
    else:
        assert minor_version >= 22
    site.drop_section("ignition")
    before = site.read_server_files()

    def run_by_name(name, **variables):
        return site.run_playbook(f"groundcrew.openshift.{name}", environment=environment, **variables)

    assert run_by_name("preflight").failed == {"lb.listener"}
    assert "lb.listener" in (site.directory / "preflight-report/report.html").read_text()
    assert run_by_name("remediate", only="lb").changes == [("fix_haproxy", "helper", "changed")]
    tasks = [
        {"ansible.builtin.include_role": {"name": "groundcrew.openshift.preflight"}, "vars": {"preflight_only": "lb"}},
        {"ansible.builtin.assert": {"that": "preflight_report.verdict == 'ready'"}},
    ]
    (site.directory / "site.yml").write_text(
        json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}])
    )
    assert site.run_playbook("site.yml", environment=environment).status == 0
    assert run_by_name("undo").status == 0
    assert site.read_server_files() == before
    (site.directory / "log").write_text("dial tcp: lookup api-int.lab.example.test on 192.0.2.2:53: no such host\n")
    bytecode_environment = {**environment, "PYTHONDONTWRITEBYTECODE": ""}
    run = site.run_playbook("groundcrew.openshift.diagnose", environment=bytecode_environment, logs="log")
    assert run.failed == {"dns.api_int"}
    assert list(
        site.directory.glob("ansible/collections/*/groundcrew/*/plugins/plugin_utils/_checks/__pycache__/*.pyc")
    )

    for kind, names in (("module", MODULES), ("role", ROLES)):
        full_names = [f"groundcrew.openshift.{name}" for name in names]
        documentation = run_successfully(site, "ansible-doc", "--type", kind, *full_names, environment=environment)
        assert not re.search(r"WARNING.*groundcrew\.openshift\.", documentation)
        assert [name for name in full_names if name not in documentation.lower()] == []
        assert not re.search(r"^\s*[-=] _|Private", documentation, re.MULTILINE)
        list_output = run_successfully(
            site, "ansible-doc", "--type", kind, "--list", "groundcrew.openshift", environment=environment
        )
        assert sorted(set(re.findall(r"^groundcrew\.openshift\.[\w.]+", list_output, re.MULTILINE))) == full_names
        # ansible-core 2.16 does not show a role's examples.
        if (kind, source) != ("role", create_git_repository):
            assert documentation.count("EXAMPLES:") == len(names)


def test_install_from_clone_keeps_symlinks(site):
    clone = copy_checkout(site.directory / "clone")
    run_successfully(site, "ansible-galaxy", "collection", "install", ".", directory=clone)
    links = list((clone / "collections/ansible_collections/groundcrew/openshift").iterdir())
    assert len(links) == 3
    assert all(link.is_symlink() for link in links)
    # The clone's playbook must not use the installed copy.
    installed = site.directory / "ansible/collections/ansible_collections/groundcrew/openshift"
    (installed / "roles/preflight/tasks/main.yml").unlink()
    site.write_inputs()
    arguments = ["preflight.yml", "-epreflight_only=config", f"-epreflight_install_config={site.directory}"]
    assert "READY" in run_successfully(site, "ansible-playbook", *arguments, directory=clone, environment=COLD)


def test_execution_environment_installs_collection_and_requirements(site):
    context = site.directory / "context"
    run_successfully(site, "ansible-builder", "create", "--context", context, directory=CHECKOUT)
    assert "ansible-galaxy collection install" in next(context.glob("*file")).read_text()
    # Run the two steps of the Containerfile that need no container.
    run_successfully(
        site, "ansible-galaxy", "collection", "install", "-r", "requirements.yml", directory=context / "_build"
    )
    requirements = run_successfully(site, "ansible-builder", "introspect", site.directory / "ansible/collections")
    assert "dnspython" in requirements
    assert "openssh-clients" in requirements
    assert site.run_playbook("groundcrew.openshift.preflight", only="config").report["verdict"] == "ready"


def test_server_module_and_diagnose_examples_run(build):
    site = build(systemd=True)
    named = site.helper.read("/etc/named.conf")
    site.helper.write("/etc/named.conf", named.replace('.test.zone";', '.test.zone"; allow-update { key update; };'))
    site.helper.run("chmod a+w /var/named && systemctl reload named")
    for host in (site.helper, site.controller):
        # An overlay, since the checkout may be in /srv too.
        host.run("mkdir /run/srv /run/srv.work")
        host.run("mount -t overlay -o lowerdir=/srv,upperdir=/run/srv,workdir=/run/srv.work none /srv")
        host.write("/srv/clusters/lab/.openshift_install.log", "write: no space left on device\n")
    site.helper.write(
        "/srv/clusters/lab/install-config.yaml", json.dumps(site.install_config | {"proxy": {"noProxy": "a"}})
    )
    names = [name for name in MODULES if name not in ("vsphere_config", "openstack_config")]
    tasks = [task for name in names for task in load_examples(name)]
    condition = "logs.sightings | length == 1 and tcp.connections | length == 2 and firewall.ports[0].open"
    tasks.append({"ansible.builtin.assert": {"that": condition}})
    playbook = site.write_playbook(tasks, hosts="helper", vars={"tsig_secret": configs.TSIG_SECRET})
    argument_specs = load_yaml(CHECKOUT / "roles/diagnose/meta/argument_specs.yml")["argument_specs"]
    role_plays = load_yaml(argument_specs["main"]["examples"])
    playbook.write_text(json.dumps(json.loads(playbook.read_text()) + role_plays))
    run = site.run_playbook(playbook, environment={"ANSIBLE_PIPELINING": "true"})
    assert run.status == 0
    assert run.report["logs"]["lines"] == 1


def test_vsphere_example_uses_action_group_credentials(site):
    LabVcenter(site)
    site.controller.write("/etc/hosts", f"{ADDRESS} {NAME}\n")
    defaults = {"group/groundcrew.openshift.vsphere": {"user": USER, "password": "{{ lookup('env', 'SECRET') }}"}}
    playbook = site.write_playbook(load_examples("vsphere_config") * 2, module_defaults=defaults)
    run = site.run_playbook(
        playbook, "-vvv", environment={"SSL_CERT_FILE": str(site.directory / "ca.pem"), "SECRET": PASSWORD}
    )
    assert run.status == 0
    assert "ok=2    changed=1" in run.output
    assert "in 'any' output" not in run.output


@CLOUD_TEST_GROUP
def test_openstack_example_uses_action_group_cloud(cloud):
    cloud.update_resource(f"neutron/subnets/{cloud.subnet}", "subnet", dns_nameservers=[])
    tasks = load_examples("openstack_config") + load_examples("openstack_config")
    cloud_name = tasks[0]["groundcrew.openshift.openstack_config"].pop("cloud")
    defaults = {"group/groundcrew.openshift.openstack": {"cloud": cloud_name}}
    run = cloud.site.run_playbook(cloud.site.write_playbook(tasks, module_defaults=defaults))
    assert run.status == 0
    assert "ok=2    changed=1" in run.output
