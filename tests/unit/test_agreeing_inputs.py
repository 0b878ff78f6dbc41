"""Adding an input that agrees with the others never removes a finding. INPUT_SEEDS=FIRST:LAST selects the seeds."""

import copy
import json
import os
import random
import re
from dataclasses import dataclass, replace

import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._addresses import get_address_family
from ansible_collections.groundcrew.openshift.plugins.module_utils._install.directory import InstallFiles
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.catalogue import CHECKS, evaluate_checks
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._evidence.model import DnsAnswer
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan import build, inputs, schema
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan.credentials import Secrets
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan.model import RESOLVERS_VARIABLE, Plan
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._plan.variables import Variables
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._site.site import Site
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._workflows.observation import load_saved_site

from tests.unit.fake_site import STORED_RUNS, make_install_file
from tests.unit.replay import Replay

FIRST_SEED, LAST_SEED = map(int, os.environ.get("INPUT_SEEDS", "0:7").split(":"))
SEVERITIES = {"warn": 1, "fail": 2, "error": 2}
# The fields of a plan that come from secrets, from a platform or a random value, and not from the inputs under test.
COPIED_FIELDS = (
    "random_label", "created_at", "version", "version_source", "release_image", "kubeconfig", "cloud_credentials_info",
    "engine", "vsphere_accounts", "has_vsphere_admin", "authorities", "fingerprints", "ovn_switch", "ovn_access",
    "rehearse", "ignition_url", "disk_path", "dhcp_probes_allowed", "registry_probes_allowed", "boot_probes_allowed",
)  # fmt: skip
UNUSED_ADDRESS = "192.0.2.77"


@dataclass
class Scenario:
    stored_plan: Plan
    evidence: dict
    inputs: inputs.Inputs
    variables: dict

    def build_site(self, **added_variables):
        """Build the plan again, and give the checks only the evidence that they request for it."""
        stored = self.stored_plan
        secrets = Secrets(bmc_credentials={bmc.key: "credentials" for bmc in stored.bmcs})
        files = InstallFiles(masters_schedulable=stored.masters_schedulable, is_agent=stored.method == "agent")
        variables = Variables({**self.variables, **added_variables})
        plan = build.build_plan(self.inputs, secrets, files, variables, stored.hosts, list(CHECKS))
        plan = replace(plan, **{name: getattr(stored, name) for name in COPIED_FIELDS})
        checks = [check for check in CHECKS if check in stored.checks or check.startswith("config.")]
        return Replay(Site(plan, self.evidence), checks).build_site()


def make_entry(node):
    return {"name": node.name, "role": node.role, "ip": node.addresses, "mac": node.mac}


def load_scenario(path):
    site, _ = load_saved_site(Variables({"evidence": str(path)}))
    plan = site.plan
    variables = {
        "nodes": [] if site.config.hosts else list(map(make_entry, plan.nodes)),
        "api_address": [] if plan.vips else plan.api_addresses,
        "ingress_address": [] if plan.vips else plan.ingress_addresses,
        "resolvers": plan.resolvers if plan.resolvers_source == RESOLVERS_VARIABLE else [],
        "ntp_servers": plan.time_servers,
        "ingress_nodes": plan.ingress_nodes,
        **{name: getattr(plan, name) for name in ("phase", "offline", "version", "boot")},
    }
    return Scenario(plan, site.evidence, plan.inputs, variables)


def make_agent_host(entry, rng):
    host = {"hostname": entry["name"], "role": entry["role"].replace("infra", "worker")}
    host["interfaces"] = [{"name": "eno1", "macAddress": entry["mac"] or f"52:54:00:09:00:{rng.randrange(256):02x}"}]
    host["rootDeviceHints"] = {"deviceName": rng.choice(["/dev/sda", "/dev/sda", "sda"])}
    if rng.random() < 0.2:
        return host
    addresses = [address for address in entry["ip"] if get_address_family(address) == 4]
    address = rng.choice([*addresses * 8, UNUSED_ADDRESS, "192.0.2.11", "198.51.100.9"])
    interface = {"name": "eno1", "type": "ethernet", "ipv4": {"address": [{"ip": address, "prefix-length": 24}]}}
    gateway = rng.choice([*["192.0.2.1"] * 5, UNUSED_ADDRESS])
    host["networkConfig"] = {
        "interfaces": [interface],
        "dns-resolver": {"config": {"server": rng.choice([["192.0.2.2"], ["192.0.2.2", UNUSED_ADDRESS], []])}},
        "routes": {"config": [{"destination": "0.0.0.0/0", "next-hop-address": gateway, "next-hop-interface": "eno1"}]},
    }
    return host


def move_nodes_to_agent_config(scenario, rng):
    """Replace the node list by an agent-config, some of whose hosts have faults."""
    entries = [entry for entry in scenario.variables["nodes"] if entry["role"] != "bootstrap"]
    if not entries:
        return
    agent_config = {
        "apiVersion": "v1beta1",
        "rendezvousIP": rng.choice(["192.0.2.11", "192.0.2.21"]),
        "additionalNTPSources": rng.choice([[], ["192.0.2.9"], ["192.0.2.9", "ntp.missing.test"]]),
        "hosts": [make_agent_host(entry, rng) for entry in entries],
    }
    scenario.inputs.agent, _ = inputs.read_config_file(
        make_install_file("agent-config.yaml", json.dumps(agent_config, indent=1)), schema.AGENT_CONFIG, ""
    )
    scenario.variables |= {"nodes": [], "ingress_nodes": [], "ntp_servers": [], "resolvers": []}


def add_dead_resolver(scenario, rng):
    """Make DHCP announce a second resolver that does not answer."""
    for host in scenario.evidence.values():
        for probe in host.dhcp:
            for offer in probe.offers:
                offer.settings.resolvers.append(UNUSED_ADDRESS)


def mutate_dns_answers(scenario, rng):
    answers = [answer for host in scenario.evidence.values() for answer in host.dns if answer.values]
    for answer in rng.sample(answers, min(len(answers), 4)):
        if answer.question.type == "A" and rng.random() < 0.5:
            answer.values = [UNUSED_ADDRESS]
        else:
            answer.status = "NXDOMAIN"
            answer.values = []


def mutate_offer(scenario, rng):
    offers = [offer for host in scenario.evidence.values() for probe in host.dhcp for offer in probe.offers]
    for offer in rng.sample(offers, min(len(offers), 2)):
        setting = rng.choice(["routers", "resolvers", "time_servers"])
        setattr(offer.settings, setting, rng.choice([[], ["198.51.100.1"], ["127.0.0.1"]]))


def remove_pool_member(scenario, rng):
    balancers = [host.balancer for host in scenario.evidence.values() if host.balancer]
    pools = [proxy.servers for balancer in balancers for proxy in balancer.proxies if proxy.servers]
    for servers in rng.sample(pools, min(len(pools), 1)):
        servers.pop(rng.randrange(len(servers)))


def simulate_address_conflicts(scenario, rng):
    for host in scenario.evidence.values():
        for neighbour in host.answers.neighbours:
            neighbour.macs = rng.choice([neighbour.macs, neighbour.macs, [], ["52:54:00:ff:ff:ff"]])


def remove_address_variables(scenario, rng):
    """Leave the addresses to DNS, which may point a name of the cluster at a master."""
    scenario.variables |= {"api_address": [], "ingress_address": []}
    label = rng.choice(["api.", "api-int.", ".apps.", None])
    answers = [answer for host in scenario.evidence.values() for answer in host.dns]
    for answer in answers:
        if label and label in answer.question.name and answer.question.type == "A" and answer.values:
            answer.values = ["192.0.2.11"]


def remove_node_list(scenario, rng):
    if rng.random() < 0.5:
        scenario.variables |= {"nodes": [], "ingress_nodes": []}


def add_timeouts_of_unused_address(scenario):
    for host in scenario.evidence.values():
        questions = dict.fromkeys(answer.question for answer in host.dns)
        host.dns += [DnsAnswer(UNUSED_ADDRESS, question, "timeout") for question in questions]


FAULTS = (
    move_nodes_to_agent_config,
    remove_node_list,
    remove_address_variables,
    add_dead_resolver,
    mutate_dns_answers,
    mutate_offer,
    remove_pool_member,
    simulate_address_conflicts,
)


def choose_subset(values, rng):
    values = list(values)
    return rng.sample(values, rng.randint(1, len(values))) if values else []


def generate_agreeing_variables(site, rng):
    """Return values for preflight_* variables that repeat all or a part of what `site` already says."""
    plan = site.plan
    entries = [make_entry(node) for node in site.nodes if node.addresses]
    for entry in entries:
        entry["name"] = rng.choice([entry["name"], f"{entry['name']}.{plan.domain}"])
        entry["mac"] = rng.choice([entry["mac"], ""])
    # A list that has an identifier twice is rejected.
    entries = list({entry["ip"][0]: entry for entry in entries}.values())
    # A gateway at a node's address contradicts that node.
    gateways = [gateway for gateway in site.node_network.gateways if gateway not in site.node_network.node_addresses]
    is_static = any(node.static for node in plan.nodes)
    return {
        # Without hosts in the files, a list states that there are no other nodes.
        "nodes": choose_subset(entries, rng) if plan.nodes else entries,
        "api_address": choose_subset(site.dns.get_name_target("api").addresses, rng),
        "api_int_address": choose_subset(site.dns.get_name_target("api-int").addresses, rng),
        "ingress_address": choose_subset(site.dns.get_name_target("apps").addresses, rng),
        "resolvers": choose_subset(site.dns.resolver_addresses, rng),
        "gateway": choose_subset(gateways, rng),
        "ntp_servers": choose_subset(site.node_network.time_servers, rng),
        "addressing": "static" if is_static else plan.addressing,
    }


def get_severities(site):
    """Return the highest severity by check and by each part of the subject, because findings may be regrouped."""
    severities = {}
    for finding in evaluate_checks(site):
        subject = re.sub(r" \(.*?\)", "", finding.subject.replace(f".{site.plan.domain}", ""))
        for subject_part in re.split(", |: ", subject):
            key = finding.id, subject_part
            severities[key] = max(severities.get(key, 0), SEVERITIES.get(finding.status, 0))
    return severities


@pytest.mark.parametrize("path", STORED_RUNS, ids=lambda path: path.stem)
def test_rebuilt_plan_has_the_stored_nodes_and_addresses(path):
    scenario = load_scenario(path)
    plan = scenario.build_site().plan
    stored = scenario.stored_plan
    assert plan.method == stored.method
    assert plan.nodes == stored.nodes
    assert plan.vips == stored.vips


@pytest.mark.parametrize("path", STORED_RUNS, ids=lambda path: path.stem)
def test_agreeing_input_removes_no_finding(path):
    stored_scenario = load_scenario(path)
    add_timeouts_of_unused_address(stored_scenario)
    failures = []
    for seed in range(FIRST_SEED, LAST_SEED + 1):
        rng = random.Random(f"{path.stem}:{seed}")
        scenario = copy.deepcopy(stored_scenario)
        for apply_fault in FAULTS:
            if seed and rng.random() < 0.5:
                apply_fault(scenario, rng)
        site = scenario.build_site()
        before = get_severities(site)
        variables = generate_agreeing_variables(site, rng)
        variables = {name: value for name, value in variables.items() if value and not scenario.variables.get(name)}
        name_groups = [[name] for name in choose_subset(variables, rng)] if seed % 2 else [list(variables)]
        for names in name_groups:
            # api-int follows preflight_api_address, which contradicts DNS if the two names differ.
            added = {name: variables[name] for name in (*names, "api_int_address") if name in variables}
            after = get_severities(scenario.build_site(**added))
            removed = [key for key, severity in before.items() if after.get(key, 0) < severity]
            if removed:
                failures.append(f"seed {seed}: {removed} after adding {added}")
    assert not failures, "\n".join(failures)
