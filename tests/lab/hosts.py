"""Builds hosts with two bonded NICs and a VLAN, in the format of each installer input file."""

from .configs import SSH_KEY


def make_macs(number):
    return [f"52:54:00:0{nic_number}:{number // 256:02x}:{number % 256:02x}" for nic_number in (1, 2)]


def make_nmstate(number, network="192.0.2", prefix=24):
    """Return the NMState of host `number`. `network` is the first two or three octets of its address."""
    if network.count(".") == 2:
        address = f"{network}.{number}"
        first_subnet = network
    else:
        address = f"{network}.{number // 256}.{number % 256}"
        first_subnet = f"{network}.0"
    gateway = f"{first_subnet}.1"
    resolver = f"{first_subnet}.2"
    bond = {"mode": "802.3ad", "options": {"miimon": "100"}, "port": ["eno1", "eno2"]}
    return {
        "interfaces": [
            {"name": "bond0", "type": "bond", "state": "up", "mtu": 1500, "link-aggregation": bond},
            {
                "name": "bond0.30",
                "type": "vlan",
                "state": "up",
                "vlan": {"base-iface": "bond0", "id": 30},
                "ipv4": {"enabled": True, "dhcp": False, "address": [{"ip": address, "prefix-length": prefix}]},
                "ipv6": {"enabled": False},
            },
        ],
        "dns-resolver": {"config": {"server": [resolver]}},
        "routes": {
            "config": [{"destination": "0.0.0.0/0", "next-hop-address": gateway, "next-hop-interface": "bond0.30"}]
        },
    }


def make_agent_host(number, role="master", **network):
    return {
        "hostname": f"node-{number}",
        "role": role,
        "interfaces": [
            {"name": f"eno{nic_number}", "macAddress": mac} for nic_number, mac in enumerate(make_macs(number), 1)
        ],
        "networkConfig": make_nmstate(number, **network),
        "rootDeviceHints": {"deviceName": "/dev/sda"},
    }


def make_agent_config():
    hosts = [*map(make_agent_host, (11, 12, 13)), make_agent_host(21, "worker")]
    return {"apiVersion": "v1beta1", "metadata": {"name": "lab"}, "rendezvousIP": "192.0.2.11", "hosts": hosts}


def make_bmc_address(number):
    return f"redfish-virtualmedia://192.0.2.{100 + number}/redfish/v1/Systems/1"


def make_baremetal_host(number, role="master"):
    return {
        "name": f"node-{number}",
        "role": role,
        "bootMACAddress": make_macs(number)[0],
        "bmc": {"address": make_bmc_address(number), "username": "root", "password": "bmc-password-never-shown"},
        "networkConfig": make_nmstate(number),
    }


def make_baremetal_platform():
    hosts = [*map(make_baremetal_host, (11, 12, 13)), make_baremetal_host(21, "worker")]
    return {"baremetal": {"apiVIPs": ["192.0.2.5"], "ingressVIPs": ["192.0.2.6"], "hosts": hosts}}


def make_cluster_instance():
    templates = [{"name": "templates", "namespace": "hub"}]
    nodes = [
        {
            "hostName": host["hostname"],
            "role": host["role"],
            "bmcAddress": make_bmc_address(number),
            "bmcCredentialsName": {"name": f"bmc-{number}"},
            "bootMACAddress": make_macs(number)[0],
            "rootDeviceHints": {"deviceName": "/dev/disk/by-id/wwn-0x5000"},
            "nodeNetwork": {"interfaces": host["interfaces"], "config": host["networkConfig"]},
            "templateRefs": templates,
        }
        for number, host in zip((11, 12, 13, 21), make_agent_config()["hosts"])
    ]
    spec = {
        "clusterName": "lab",
        "baseDomain": "example.test",
        "clusterImageSetNameRef": "img4.18.3-x86-64",
        "pullSecretRef": {"name": "pull-secret"},
        "sshPublicKey": SSH_KEY,
        "apiVIPs": ["192.0.2.5"],
        "ingressVIPs": ["192.0.2.6"],
        "machineNetwork": [{"cidr": "192.0.2.0/24"}],
        "clusterNetwork": [{"cidr": "10.128.0.0/14", "hostPrefix": 23}],
        "serviceNetwork": [{"cidr": "172.30.0.0/16"}],
        "templateRefs": templates,
        "nodes": nodes,
    }
    api_version = "siteconfig.open-cluster-management.io/v1alpha1"
    return {"apiVersion": api_version, "kind": "ClusterInstance", "metadata": {"name": "lab"}, "spec": spec}
