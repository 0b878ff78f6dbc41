"""Interpretation of PXELINUX, GRUB and iPXE menus, and parsing of kernel arguments and URLs."""

import random

import pytest
from ansible_collections.groundcrew.openshift.plugins.module_utils._boot import arguments, grub_syntax, urls
from ansible_collections.groundcrew.openshift.plugins.module_utils._json import to_json

from tests.unit.boot_simulation import MACHINE, summarize_boot_path, trace_menu

M, W = (f"coreos.inst.ignition_url=http://192.0.2.2/{role}.ign" for role in ("master", "worker"))
LABELS = f"label w\nkernel kw\nappend {W}\nlabel m\nkernel km\nappend {M}\n"
ENTRIES = f"menuentry W {{\nlinux /kw {W}\n}}\nmenuentry 'A m' --id m {{\nlinuxefi km {M}\n}}\n"
ITEMS = f"goto ${{it}}\n:w\nkernel kw {W}\nboot\n:m\nkernel km {M}\nboot\n"
MASTER = "km master.ign"
WORKER = "kw worker.ign"
MANUAL = "km master.ign selected manually"
MENUS = [
    ("pxelinux", f"default m\n{LABELS}", MASTER),
    ("pxelinux", f"DEFAULT w\nPROMPT 0\n{LABELS}", WORKER),
    ("pxelinux", f"default w\nprompt 1\ntimeout 50\n{LABELS}", MANUAL),
    ("pxelinux", f"default menu.c32\n{LABELS}", MANUAL),
    ("pxelinux", f"ui vesamenu.c32\ntimeout 1\n{LABELS}menu default\n", MASTER),
    ("pxelinux", f"ui menu.c32\ntimeout 1\nontimeout m\n{LABELS}", MASTER),
    ("pxelinux", f"append {M}\ndefault m\nlabel m\ntext help\nlabel x\nendtext\nlinux km\n", MASTER),
    ("pxelinux", f"default km {M}\n", MASTER),
    ("pxelinux", "default l\nlabel l\nlocalboot 0\n", "no CoreOS"),
    ("pxelinux", f"default n\n{LABELS}", "stops at 1"),
    ("pxelinux", f"\ufeffdefault m\n{LABELS}", "stops at 0"),
    ("pxelinux", "default a\nlabel a\nconfig pxelinux.cfg/default\n", "stops at 2"),
    ("pxelinux", "default a\nlabel a\ncom32 ifcpu64.c32\n", "skips at 2"),
    ("pxelinux", "include pxelinux.cfg/default\n", "skips at 1"),
    ("grub", f"set timeout=0\n{ENTRIES}", WORKER),
    ("grub", f"set timeout=5\n{ENTRIES}", MANUAL),
    ("grub", f"default=1\n{ENTRIES}", MANUAL),
    ("grub", f'timeout=0; set default="A m"\n{ENTRIES}', MASTER),
    ("grub", f"timeout=0\nfunction pick {{ set default=$1; }}\npick m\n{ENTRIES}", MASTER),
    (
        "grub",
        f"timeout=0\nif [ x$net_default_mac != x{MACHINE.mac} ]; then true; else default=m; fi\n{ENTRIES}",
        MASTER,
    ),
    ("grub", f"timeout=0\ndefault='0>1'\nsubmenu S {{\n{ENTRIES}}}\n", MASTER),
    ("grub", f"linux /km {M}\nboot\n", MASTER),
    ("grub", "set timeout=0\n", "stops at 0"),
    ("grub", "configfile /grub.cfg\n", "stops at 1"),
    ("grub", f"timeout=0\nsmbios --type 1\n{ENTRIES}", "skips at 2"),
    ("grub", f"timeout=0\nmenuentry M {{\nlinux /km {M}?a=1&b=2\n}}\n", "skips at 3"),
    ("grub", f"\nmenuentry M {{\nlinux /km {M}\n", "skips at 2"),
    ("ipxe", f"#!ipxe\nset it m\n{ITEMS}", MASTER),
    ("ipxe", f"#!ipxe\nmenu\nitem w W\nitem --key m m M\nchoose --timeout 9 it\n{ITEMS}", MANUAL),
    ("ipxe", f"#!ipxe\nmenu\nitem w W\nitem --default m M\nchoose -t 9 it || exit\n{ITEMS}", MASTER),
    ("ipxe", f"#!ipxe\nprompt --timeout 9 Key && shell ||\ngoto ${{mac:hexraw}} || goto m\n{ITEMS}", MASTER),
    (
        "ipxe",
        f"#!ipxe\nkernel km\nimgargs km \\\n  {M}\nimgfetch --name hello /hello\nimgfree hello\nboot km\n",
        MASTER,
    ),
    ("ipxe", "#!ipxe\nsanboot --drive 0x80\n", "no CoreOS"),
    ("ipxe", "#!ipxe\n:again\nchain gone.ipxe || goto again\n", "stops at 3"),
    ("ipxe", "#!ipxe\ngoto nowhere\n", "stops at 2"),
    ("ipxe", "#!ipxe\niseq ${manufacturer} HP && exit ||\n", "skips at 2"),
    ("ipxe", "#!ipxe\n\nlogin\n", "skips at 3"),
    ("ipxe", "#!ipxe\nset a xx\n:more\nset a ${a}${a}\ngoto more\n", "skips at 4"),
    ("ipxe", "#!ipxe\n" + "#" * (1 << 20), "skips at 0"),
]


@pytest.mark.parametrize("ending", ["\n", "\r\n"], ids=["LF", "CRLF"])
@pytest.mark.parametrize(
    ("loader", "menu", "expected"), MENUS, ids=[f"{case[0]}-{index}" for index, case in enumerate(MENUS)]
)
def test_menu_selects_expected_entry(loader, menu, expected, ending):
    assert summarize_boot_path(trace_menu(loader, menu.replace("\n", ending))) == expected


@pytest.mark.parametrize("seed", range(30))
def test_corrupt_menu_yields_entry_or_stop_without_leaking_secrets(seed):
    rng = random.Random(seed)
    fragments = [
        *"{}$\"'\\;&|#\n :[]()/@",
        "${",
        "if ",
        "fi",
        "||",
        "\0",
        "://",
        "::",
        "-",
        "\u00b2",
        "goto ",
        "label ",
    ]
    for loader, menu, _ in MENUS[:-1]:
        text = menu.replace("http://", "http://me:never-shown@").replace(".ign", ".ign?key=never-shown x=never-shown")
        for _ in range(rng.randrange(4)):
            start = rng.choice([index for index, character in enumerate(text) if character in " \n"])
            text = text[:start] + " " + rng.choice(fragments) + text[start + rng.randrange(2) :]
        boot_path = trace_menu(loader, text)
        assert bool(boot_path.entry) != bool(boot_path.stop), text
        assert "never-shown" not in str(to_json(boot_path)), text


@pytest.mark.parametrize("seed", range(50))
def test_grub_quoting_round_trips(seed):
    rng = random.Random(seed)
    words = ["".join(rng.choices('ab $;&{}#"\\=', k=rng.randrange(1, 9))) for _ in range(5)]
    quoting_styles = [
        lambda word: f"'{word}'",
        lambda word: '"' + "".join("\\" + character if character in '$"\\' else character for character in word) + '"',
        lambda word: "".join(f"\\{character}" for character in word),
    ]
    (command,) = grub_syntax.parse_script(
        "echo " + " ".join(rng.choice(quoting_styles)(word) for word in words), "grub.cfg"
    )
    assert [value for word in command.words[1:] for value in grub_syntax.expand_word(word, {})] == words


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        pytest.param("ip=192.0.2.300::192.0.2.1:24::ens3:none", "is not a valid IP address", id="address"),
        pytest.param("ip=192.0.2.11::192.0.2.1:255.255.0.255::ens3:none", "is not a valid netmask", id="netmask"),
        pytest.param(
            "ip=192.0.2.11:192.0.2.1:255.255.255.0:m0:ens3:none", "is not a valid netmask", id="missing colon"
        ),
        pytest.param("ip=192.0.2.11::192.0.2.1:24::ens3:static", "'static' is not an autoconfiguration", id="method"),
        pytest.param("ip=192.0.2.11", "ip=192.0.2.11 is not an autoconfiguration method", id="address only"),
        pytest.param("nameserver=192.0.2.2,192.0.2.3", "takes one address", id="nameserver list"),
    ],
)
def test_invalid_network_argument_is_reported(line, problem):
    (reported_problem,) = arguments.parse_arguments(line).problems
    assert problem in reported_problem


@pytest.mark.parametrize(
    ("url", "server"),
    [
        ("http://a.test/cblr/svc/op/nopxe/system/m0", "Cobbler"),
        ("http://a.test:8000/%75nattended/built?token=1", "Foreman"),
        ("http://a.test:5248/ipxe.cfg", "MAAS"),
        ("http://a.test/cblr/links/rhcos/kernel", ""),
        ("http://a.test:8080/ignition?mac=52-54-00-00-00-11", ""),
    ],
    ids=["Cobbler", "Foreman percent-encoded", "MAAS", "Cobbler static file", "Matchbox"],
)
def test_detect_provisioner_from_url(url, server):
    assert urls.detect_provisioner(url) == server
