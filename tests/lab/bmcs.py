"""A lab host with BMCs: sushy-emulator, OpenIPMI's simulator, and a mock with vendor-like Redfish responses."""

import json
import sys
from datetime import datetime, timedelta, timezone
from pathlib import Path

from . import hosts
from .certificates import Certificate
from .network import wait_until
from .outbound import REGISTRY_USERS

ADDRESS = "192.0.2.9"
USER = "root"
PASSWORD = "bmc-never-shown"
ROOT = "/redfish/v1"
# Per vendor: the system ID, the manager ID, which of the two has the virtual media, and the media types of the CD.
VENDORS = {
    "iDRAC": ("System.Embedded.1", "iDRAC.Embedded.1", "system", ["CD", "DVD", "USBStick"]),
    "iLO": ("1", "1", "manager", ["CD", "DVD"]),
    "XCC": ("1", "1", "manager", ["CD", "DVD"]),
    "Supermicro": ("1", "1", "manager", ["CD"]),
}


def make_link(path):
    return {"@odata.id": path}


def make_collection(path, members):
    resources = {f"{path}/{name}": body for name, body in members.items()}
    return {path: {"Members": list(map(make_link, resources)), "Members@odata.count": len(resources)}, **resources}


def get_system_path(vendor):
    return f"{ROOT}/Systems/{VENDORS[vendor][0]}"


def build_resources(vendor, number):
    """Return the Redfish resources of a healthy `vendor` server, by path."""
    name, manager_name, media_owner, media_types = VENDORS[vendor]
    path = get_system_path(vendor)
    manager_path = f"{ROOT}/Managers/{manager_name}"
    now = datetime.now(timezone(timedelta(hours=-6 if vendor == "iDRAC" else 0))).isoformat(timespec="seconds")
    manager = {"DateTime": now.replace("+00:00", "Z") if vendor == "iLO" else now}
    system = {
        "@odata.type": "#ComputerSystem.v1_12_0.ComputerSystem",
        "UUID": f"4c4c4544-0042-3510-8054-b4c04f43{number:04x}",
        "PowerState": "On",
        "Status": {"Health": "OK", "HealthRollup": "OK"},
        "Boot": {"BootSourceOverrideMode": "UEFI"},
        "ProcessorSummary": {"Count": 2} | ({"LogicalProcessorCount": 32} if vendor in ("iDRAC", "XCC") else {}),
        "MemorySummary": {"TotalSystemMemoryGiB": 14.901168 if vendor == "iDRAC" else 64},
        "Links": {"ManagedBy": [make_link(manager_path)]},
        **{part: make_link(f"{path}/{part}") for part in ("EthernetInterfaces", "Processors", "Storage")},
    }
    media = f"{path if media_owner == 'system' else manager_path}/VirtualMedia"
    (system if media_owner == "system" else manager)["VirtualMedia"] = make_link(media)
    ports = {
        index: {"MACAddress": mac.upper(), "LinkStatus": "LinkUp"}
        for index, mac in enumerate(hosts.make_macs(number), 1)
    }
    ports |= {"ToManager": {"MACAddress": "00:00:00:00:00:00", "LinkStatus": None}} if vendor == "XCC" else {}
    disk = {"Model": "MZ7LH480", "SerialNumber": f"S45{number}", "CapacityBytes": 480 * 10**9, "MediaType": "SSD"}
    drives = {f"{path}/Storage/1/Drives/0": disk, f"{path}/Storage/1/Drives/1": {"Status": {"State": "Absent"}}}
    return {
        ROOT: {"RedfishVersion": "1.11.0", "Systems": make_link(f"{ROOT}/Systems")},
        **make_collection(f"{ROOT}/Systems", {name: system}),
        manager_path: manager,
        **make_collection(media, {"1": {"MediaTypes": ["Floppy", "USBStick"]}, "2": {"MediaTypes": media_types}}),
        **make_collection(f"{path}/EthernetInterfaces", ports),
        **make_collection(
            f"{path}/Processors", {index: {"ProcessorType": "CPU", "TotalThreads": 16} for index in (1, 2)}
        ),
        **make_collection(f"{path}/Storage", {1: {"Drives": list(map(make_link, drives))}}),
        **drives,
    }


class Bmcs:
    """Turns `site` into a bare-metal install. The BMC of host number n listens on port 8000 + n."""

    def __init__(self, site, vendors, delay=0):
        self.site = site
        self.authority = Certificate("bmc-ca")
        self.host = site.add_host("bmcs", 9, ssh=False)
        certificate = Certificate("bmc", self.authority, [ADDRESS])
        self.host.write("/etc/bmc.pem", certificate.pem + certificate.key_pem)
        self.host.write("/etc/redfish_service.py", Path(__file__).with_name("redfish_service.py").read_text())
        self.vendors = dict(enumerate(vendors, 11))
        self.delay = delay
        self.reset()

    def reset(self):
        self.resources = {number: build_resources(vendor, number) for number, vendor in self.vendors.items()}
        self.hosts = {
            number: {
                "name": f"node-{number}",
                "role": "master" if number < 14 else "worker",
                "bootMACAddress": hosts.make_macs(number)[0],
                "bmc": {
                    "address": f"redfish-virtualmedia://{ADDRESS}:{8000 + number}{get_system_path(vendor)}",
                    "username": USER,
                    "password": PASSWORD,
                },
            }
            for number, vendor in self.vendors.items()
        }
        platform = {"apiVIPs": ["192.0.2.5"], "ingressVIPs": ["192.0.2.6"], "provisioningNetwork": "Disabled"}
        self.platform = {**platform, "bmcVerifyCA": self.authority.pem, "hosts": list(self.hosts.values())}
        self.site.install_config["platform"] = {"baremetal": self.platform}
        self.site.install_config["compute"][0]["replicas"] = len(self.hosts) - 3
        self.site.variables = {"preflight_version": "4.21"}

    def serve(self):
        bmcs_by_port = {
            8000 + number: {
                "login": f"{USER}:{PASSWORD}",
                "resources": resources,
                "delay": self.delay,
                "requires_trailing_slash": self.vendors[number] == "iLO",
            }
            for number, resources in self.resources.items()
        }
        self.host.kill("redfish_service")
        self.host.write("/etc/bmcs.json", json.dumps(bmcs_by_port))
        self.host.write("/run/bmc.log", "")
        self.host.spawn("/usr/bin/python3 /etc/redfish_service.py")
        wait_until(lambda: self.host.is_listening("tcp", max(bmcs_by_port)), "the BMCs")

    def read_requests(self):
        return list(map(json.loads, self.host.read("/run/bmc.log").splitlines()))

    def start_sushy(self, systems):
        """Start sushy-emulator on port 8000, without TLS, and with the pull secret's credentials."""
        self.host.write("/etc/sushy/users", REGISTRY_USERS)
        settings = {"AUTH_FILE": "/etc/sushy/users", "FAKE_SYSTEMS": systems, "STATE_DIR": "/run/sushy"}
        self.host.write(
            "/etc/sushy/config", "".join(f"SUSHY_EMULATOR_{name} = {value!r}\n" for name, value in settings.items())
        )
        emulator = Path(sys.executable).with_name("sushy-emulator")
        self.host.spawn(f"{emulator} --config /etc/sushy/config --fake --interface 0.0.0.0")
        wait_until(lambda: self.host.is_listening("tcp", 8000), "sushy-emulator", 60)

    def start_ipmi(self):
        users = f'user 2 true "{USER}" "{PASSWORD}" admin 10 md5\nuser 3 true "viewer" "{PASSWORD}" user 10 md5\n'
        allowed = "".join(f"allowed_auths_{role} md5\n" for role in ("callback", "user", "operator", "admin"))
        lan = f"startlan 1\naddr 0.0.0.0 623\npriv_limit admin\n{allowed}guid {'a1' * 16}\nendlan\n"
        self.host.write("/etc/ipmi/lan.conf", f'name "lab"\nset_working_mc 0x20\n{lan}{users}')
        controller = "mc_setbmc 0x20\nmc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02\nmc_enable 0x20\n"
        self.host.write("/etc/ipmi/lab.emu", controller)
        self.host.spawn("ipmi_sim -n -c /etc/ipmi/lan.conf -f /etc/ipmi/lab.emu -s /run")
        wait_until(lambda: self.host.is_listening("udp", 623), "ipmi_sim")
