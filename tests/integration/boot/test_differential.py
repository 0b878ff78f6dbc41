"""Differential tests against the real Ignition and NetworkManager's nm-initrd-generator."""

import base64
import configparser
import gzip
import hashlib
import json
import random
import re
import subprocess

from ansible_collections.groundcrew.openshift.plugins.module_utils._boot import arguments

from tests.lab import configs, netboot
from tests.lab.certificates import Certificate
from tests.lab.direct import run_checks
from tests.lab.netboot import TFTP, TOOLS, WEB, WWW

LEAF = json.dumps({"ignition": {"version": "3.1.0"}})


def render_config(*sources, **sections):
    references = [source if isinstance(source, dict) else {"source": source} for source in sources]
    return json.dumps({"ignition": {"version": "3.2.0", "config": {"merge": references}, **sections}})


def make_data_url(text):
    return "data:;base64," + base64.b64encode(text if isinstance(text, bytes) else text.encode()).decode()


def test_config_chain_result_matches_real_ignition(build):
    site = build(configs.Cluster([configs.LabNode("master-0", "master", 11)]), "dnsmasq", ["dhcpd"], balancer=False)
    server = netboot.BootServer(site)
    authority = Certificate("web-ca")
    certificate = Certificate("web", names=["api.lab.example.test"], issuer=authority)
    files = {f"{WWW}/leaf.ign": LEAF, f"{TFTP}/leaf.ign": LEAF, f"{WWW}/page": "<html>", f"{WWW}/empty": ""}
    files |= {f"{WWW}/old.ign": '{"ignition": {"version": "2.2.0"}}', f"{WWW}/marked.ign": f"\ufeff{LEAF}"}
    files |= {
        f"{WWW}/deep.ign": render_config(f"{WEB}/gone"),
        "/etc/web.crt": certificate.pem,
        "/etc/web.key": certificate.key_pem,
    }
    for path, text in files.items():
        server.host.write(path, text)
    server.configure_web(
        "listen 8443 ssl; ssl_certificate /etc/web.crt; ssl_certificate_key /etc/web.key;\n"
        "location = /moved { return 302 /leaf.ign; }\n"
        "location = /guarded { if ($http_x_key != open) { return 403; } try_files /leaf.ign =404; }\n"
    )
    trust_section = {"security": {"tls": {"certificateAuthorities": [{"source": make_data_url(authority.pem)}]}}}
    digest = hashlib.sha512(LEAF.encode()).hexdigest()
    https_url = "https://api.lab.example.test:8443/leaf.ign"
    cases = [
        *map(
            render_config, (f"{WEB}/{name}" for name in ("leaf.ign", "gone", "page", "empty", "old.ign", "marked.ign"))
        ),
        *map(
            render_config,
            (f"{WEB}/moved", f"{WEB}/deep.ign", f"{WEB}/guarded", "http://nowhere.example.test/a", https_url),
        ),
        *map(
            render_config,
            (
                "tftp://192.0.2.2/leaf.ign",
                "tftp://192.0.2.2/gone",
                "file:///leaf.ign",
                make_data_url(LEAF),
                make_data_url("{"),
            ),
        ),
        render_config(https_url, **trust_section),
        render_config("https://192.0.2.2:8443/leaf.ign", **trust_section),
        render_config({"source": f"{WEB}/guarded", "httpHeaders": [{"name": "X-Key", "value": "open"}]}),
        render_config({"source": make_data_url(gzip.compress(LEAF.encode())), "compression": "gzip"}),
        render_config(make_data_url(gzip.compress(LEAF.encode()))),
        *(
            render_config({"source": f"{WEB}/leaf.ign", "verification": {"hash": f"sha512-{hash_value}"}})
            for hash_value in (digest, "0" * 128)
        ),
    ]
    program = TOOLS / "usr/lib/dracut/modules.d/30ignition/ignition"
    library_path = netboot.get_tool_environment()["LD_LIBRARY_PATH"]
    fetch_script = f"""cd $(mktemp -d /run/XXXXXX) && LD_LIBRARY_PATH={library_path} \\
        IGNITION_CONFIG_FILE=/run/own.ign {program} -platform file -stage fetch -root . -log-to-stdout \\
        -config-cache cache -state-file state -neednet net 2>&1 | grep -m1 -E 'fetch passed|CRITICAL|GET error'"""
    verdicts = []
    for text in cases:
        server.host.write(f"{WWW}/master.ign", text)
        site.controller.write("/run/own.ign", text)
        is_accepted = "fetch passed" in site.controller.run(fetch_script)
        finding_text = run_checks(site, only="boot.ignition").get_text("boot.ignition")
        assert is_accepted == ("a merged config" not in finding_text and "cannot be reached" not in finding_text), text
        verdicts.append(is_accepted)
    assert 8 <= sum(verdicts) < len(cases) - 8


def generate_command_line(rng):
    interface = rng.choice(["ens3", "bond0", "bond0.30", "eno1.7", "vlan9"])
    dns = rng.choice(["", "", ":192.0.2.53", ":192.0.2.53:192.0.2.54", ":9000"])
    mask = rng.choice(["255.255.255.0", "25", "255.255.0.0"])
    method = rng.choice(["none", "off", "dhcp", ""])
    name = rng.choice(["", "m0.example.test"])
    gateway = rng.choice(["", "192.0.2.1"])
    addressing = [
        f"ip=192.0.2.11::{gateway}:{mask}:{name}:{interface}:{method}{dns}",
        f"ip=[2001:db8::11]::[2001:db8::1]:64:{name}:{interface}:none",
        f"ip={interface}:{rng.choice(['dhcp', 'dhcp6', 'dhcp,dhcp6', 'auto6'])}",
        f"ip=::::{name}:{interface}:dhcp",
    ]
    links = []
    if interface.startswith("bond"):
        links.append("bond=bond0:eno1,eno2:mode=active-backup,miimon=100")
    if base := {"bond0.30": "bond0", "eno1.7": "eno1", "vlan9": "eno2"}.get(interface):
        links.append(f"vlan={interface}:{base}")
    resolvers = rng.sample(["192.0.2.2", "192.0.2.3", "192.0.2.4,192.0.2.5", "dns.example.test"], rng.randrange(3))
    words = [rng.choice(addressing[:1] * 3 + addressing), *links]
    words += [f"nameserver={resolver}" for resolver in resolvers if "2001" not in words[0] and "6" not in words[0][-1]]
    return rng.sample(words, len(words))


def iter_profiles(words):
    command = [TOOLS / "usr/lib/NetworkManager/nm-initrd-generator", "--stdout", "--", *words]
    printed = subprocess.run(
        command, env=netboot.get_tool_environment(), capture_output=True, text=True, check=True
    ).stdout
    for text in re.findall(r"(?ms)^\[connection\].*?(?=^\*\*\*|\Z)", printed):
        profile = configparser.ConfigParser(interpolation=None)
        profile.read_string(text)
        yield profile


def test_argument_parser_matches_network_manager():
    for seed in range(120):
        words = generate_command_line(random.Random(seed))
        parsed = arguments.parse_arguments(" ".join(words))
        reference_profiles = list(iter_profiles(words))
        (ip_argument,) = parsed.addressing
        (profile,) = (
            candidate
            for candidate in reference_profiles
            if candidate["connection"].get("interface-name") == ip_argument.interface
        )
        section = profile["ipv6" if ":" in ip_argument.address else "ipv4"]
        address = ip_argument.address and f"{ip_argument.address}/{ip_argument.network.partition('/')[2]}"
        if ip_argument.address and ip_argument.gateway:
            address += f",{ip_argument.gateway}"
        is_dynamic = any(profile[family]["method"] in ("auto", "dhcp") for family in ("ipv4", "ipv6"))
        assert section.get("address1", "") == address, words
        if ip_argument.address:
            is_dynamic = section["method"] == "auto"
        assert is_dynamic == ip_argument.is_dynamic, words
        assert set(filter(None, section.get("dns", "").split(";"))) == set(parsed.resolvers), words
        kinds = {
            candidate["connection"].get("interface-name"): candidate["connection"]["type"]
            for candidate in reference_profiles
        }
        assert {name for name, kind in kinds.items() if kind != "ethernet"} == set(parsed.links), words
