"""The schemas of install-config, agent-config and nodes-config. A list contains the type of its items."""

from __future__ import annotations

import re
from typing import Any

# The scalar types. Each value also describes the type in error messages.
TEXT = "a single value"
NUMBER = "an integer"
FLAG = "true or false"
# Text that is never stored: it is a secret, or it may contain one and no check needs it.
HIDDEN = "text"
# Stored without credentials, and without query parameters other than sha256.
URL = "a URL"
BMC_URL = "a BMC's URL"
# A number that may be quoted.
LOOSE_NUMBER = "a number"
# Neither validated nor stored.
ANY = "anything"
_LABEL = r"[a-z0-9](?:[a-z0-9-]*[a-z0-9])?"
SUBDOMAIN = re.compile(rf"(?=.{{1,253}}$){_LABEL}(?:\.{_LABEL})*")


class OpenMapping(dict[str, Any]):
    """A mapping that another program validates. Only the declared keys are stored, and nothing is a violation."""


class NmstateMapping(dict[str, Any]):
    """A mapping that nmstate parses. Its keys are case-sensitive."""


def declare_keys(kind: Any, keys: str) -> dict[str, Any]:
    return dict.fromkeys(keys.split(), kind)


_CLOUDS = declare_keys(ANY, "alibabacloud aws azure gcp ibmcloud kubevirt libvirt powervc powervs")
METADATA = {
    "name": TEXT,
    **declare_keys(ANY, "namespace labels annotations creationTimestamp generateName uid resourceVersion generation"),
}
_SOURCES = [{"source": TEXT, "mirrors": [TEXT], "sourcePolicy": TEXT}]
_CLUSTER_NETWORKS = [{"cidr": TEXT, **declare_keys(NUMBER, "hostPrefix hostSubnetLength")}]
_BALANCER = {"loadBalancer": {"type": TEXT}, "dnsRecordsType": TEXT}
_VIPS = {**declare_keys(TEXT, "apiVIP ingressVIP"), **declare_keys([TEXT], "apiVIPs ingressVIPs"), **_BALANCER}
ROOT_DEVICE = {
    **declare_keys(TEXT, "deviceName hctl model vendor serialNumber wwn wwnWithExtension wwnVendorExtension"),
    "minSizeGigabytes": NUMBER,
    "rotational": FLAG,
}
INTERFACE_MACS = [declare_keys(TEXT, "name macAddress")]


def _declare_nmstate(text_keys: str, unvalidated_keys: str = "", **typed_keys: Any) -> NmstateMapping:
    hyphenated_keys = {key.replace("_", "-"): kind for key, kind in typed_keys.items()}
    return NmstateMapping({**declare_keys(TEXT, text_keys), **declare_keys(ANY, unvalidated_keys), **hyphenated_keys})


_LIFETIMES = "valid-life-time valid-left valid-lft preferred-life-time preferred-left preferred-lft"
_ADDRESSING = _declare_nmstate(
    "enabled dhcp autoconf auto-dns auto-gateway auto-routes",
    "dhcp-client-id dhcp-duid auto-route-table-id auto-route-metric addr-gen-mode allow-extra-address token "
    "dhcp-send-hostname dhcp-custom-hostname forwarding prefix-route-metric",
    address=[_declare_nmstate("ip prefix-length", f"mptcp-flags {_LIFETIMES}")],
)
_BOND_OPTIONS = _declare_nmstate(
    "",
    "ad_actor_sys_prio ad_actor_system ad_select ad_user_port_key all_slaves_active arp_all_targets arp_interval "
    "arp_ip_target arp_missed_max arp_validate balance-slb balance_slb downdelay fail_over_mac lacp_active lacp_rate "
    "lp_interval miimon min_links ns_ip6_target num_grat_arp num_unsol_na packets_per_slave peer_notif_delay primary "
    "primary_reselect resend_igmp tlb_dynamic_lb updelay use_carrier xmit_hash_policy",
)
_PORTS = [OpenMapping(name=TEXT)]
_INTERFACE = _declare_nmstate(
    "name type state mac-address controller identifier",
    "profile-name description driver permanent-mac-address pci-address alt-names min-mtu max-mtu wait-ip mptcp "
    "accept-all-mac-addresses copy-mac-from ovs-db 802.1x lldp ethtool dispatch veth vxlan vrf mac-vlan mac-vtap "
    "ipvlan infiniband macsec hsr libreswan patch dpdk team ip-tunnel",
    mtu=LOOSE_NUMBER,
    ipv4=_ADDRESSING,
    ipv6=_ADDRESSING,
    link_aggregation=_declare_nmstate(
        "mode", options=_BOND_OPTIONS, ports_config=_PORTS, **declare_keys([TEXT], "port ports slaves")
    ),
    vlan=_declare_nmstate(
        "base-iface id", "protocol registration-protocol reorder-headers loose-binding ingress-qos-map egress-qos-map"
    ),
    bridge=_declare_nmstate("", "options allow-extra-patch-ports", port=_PORTS, ports=_PORTS),
    ethernet=_declare_nmstate("", "sr-iov auto-negotiation speed duplex"),
)
_ROUTE = _declare_nmstate(
    "destination next-hop-address next-hop-interface state table-id route-type",
    "metric weight source cwnd initcwnd initrwnd mtu lock-mtu quickack advmss vrf-name",
)
NMSTATE = _declare_nmstate(
    "",
    "description hostname route-rules ovs-db ovn",
    interfaces=[_INTERFACE],
    dns_resolver=_declare_nmstate("", "running", config=_declare_nmstate("", "options", server=[TEXT], search=[TEXT])),
    routes=_declare_nmstate("", "running", config=[_ROUTE]),
)
_POOLS: dict[str, Any] = {
    "baremetal": {},
    "vsphere": {
        **declare_keys(NUMBER, "cpus coresPerSocket memoryMB"),
        "osDisk": {"diskSizeGB": NUMBER},
        "zones": [TEXT],
        "dataDisks": [OpenMapping(declare_keys(TEXT, "name sizeGiB provisioningMode"))],
    },
    "openstack": {
        **declare_keys(TEXT, "type serverGroupPolicy"),
        **declare_keys([TEXT], "zones additionalNetworkIDs additionalSecurityGroupIDs"),
        "rootVolume": {"size": NUMBER, "type": TEXT, **declare_keys([TEXT], "types zones")},
        "failureDomains": ANY,
    },
    "nutanix": {
        **declare_keys(NUMBER, "cpus coresPerSocket memoryMiB"),
        "osDisk": {"diskSizeGiB": NUMBER},
        **declare_keys(ANY, "bootType categories dataDisks failureDomains gpus project"),
    },
    "ovirt": {
        "cpu": declare_keys(NUMBER, "cores sockets threads"),
        "memoryMB": NUMBER,
        "osDisk": {"sizeGB": NUMBER},
        **declare_keys(TEXT, "autoPinningPolicy format hugepages instanceTypeID vmType"),
        **declare_keys(ANY, "affinityGroupsNames clone sparse"),
    },
}
_BMC_ACCESS = {"address": BMC_URL, **declare_keys(HIDDEN, "username password")}
_BMC = {**_BMC_ACCESS, "disableCertificateVerification": FLAG}
_POOL = {
    **declare_keys(TEXT, "name architecture hyperthreading management"),
    "replicas": NUMBER,
    "platform": {**_CLOUDS, **_POOLS},
    "fencing": {"credentials": [{**_BMC_ACCESS, **declare_keys(TEXT, "hostName macAddress certificateVerification")}]},
    "diskSetup": [OpenMapping(type=TEXT, **declare_keys(OpenMapping(platformDiskID=TEXT), "etcd swap userDefined"))],
}
_BAREMETAL = {
    **_VIPS,
    **declare_keys(TEXT, "provisioningNetwork provisioningNetworkCIDR provisioningHostIP clusterProvisioningIP"),
    **declare_keys(URL, "libvirtURI bootstrapOSImage clusterOSImage"),
    **declare_keys(HIDDEN, "bmcVerifyCA externalBridge provisioningBridge provisioningNetworkInterface"),
    **declare_keys(TEXT, "bootstrapExternalStaticIP bootstrapExternalStaticGateway bootstrapExternalStaticDNS"),
    **declare_keys(TEXT, "bootstrapProvisioningIP provisioningDHCPRange provisioningNetworkGateway"),
    **declare_keys(TEXT, "externalMACAddress provisioningMACAddress"),
    "provisioningDHCPExternal": FLAG,
    "additionalNTPServers": [TEXT],
    "hosts": [
        {
            **declare_keys(TEXT, "name role bootMACAddress bootMode hardwareProfile"),
            "bmc": _BMC,
            "rootDeviceHints": ROOT_DEVICE,
            "networkConfig": NMSTATE,
        }
    ],
}
_VSPHERE = {
    **_VIPS,
    **declare_keys(TEXT, "vCenter datacenter cluster defaultDatastore network folder resourcePool diskType"),
    **declare_keys(HIDDEN, "username password clusterOSImage"),
    "vcenters": [{"server": TEXT, "port": NUMBER, "datacenters": [TEXT], **declare_keys(HIDDEN, "user password")}],
    "failureDomains": [
        {
            **declare_keys(TEXT, "name server region zone regionType zoneType"),
            "topology": {
                **declare_keys(TEXT, "datacenter computeCluster datastore folder resourcePool template hostGroup"),
                **declare_keys([TEXT], "networks tagIDs"),
            },
        }
    ],
    "hosts": [
        {
            **declare_keys(TEXT, "role failureDomain"),
            "networkDevice": {"gateway": TEXT, **declare_keys([TEXT], "ipAddrs nameservers")},
        }
    ],
    "nodeNetworking": OpenMapping(
        declare_keys(
            OpenMapping(network=TEXT, **declare_keys([TEXT], "networkSubnetCidr excludeNetworkSubnetCidr")),
            "internal external",
        )
    ),
}
_NAMED = declare_keys(TEXT, "id name")
_OPENSTACK = {
    **_VIPS,
    **declare_keys(
        TEXT, "cloud externalNetwork apiFloatingIP ingressFloatingIP lbFloatingIP computeFlavor machinesSubnet"
    ),
    **declare_keys(TEXT, "region trunkSupport octaviaSupport"),
    "externalDNS": [TEXT],
    "controlPlanePort": {"network": _NAMED, "fixedIPs": [{"subnet": _NAMED}]},
    "clusterOSImage": HIDDEN,
    "clusterOSImageProperties": ANY,
}
_ENDPOINT = {"address": TEXT, "port": NUMBER}
_NUTANIX = {
    **_VIPS,
    "prismCentral": {"endpoint": _ENDPOINT, **declare_keys(HIDDEN, "username password")},
    "prismElements": [OpenMapping(uuid=TEXT, endpoint=_ENDPOINT)],
    "subnetUUIDs": [TEXT],
    "prismAPICallTimeout": NUMBER,
    "failureDomains": [
        OpenMapping(
            name=TEXT,
            prismElement=OpenMapping(uuid=TEXT),
            subnetUUIDs=[TEXT],
            **declare_keys(
                [OpenMapping(declare_keys(TEXT, "referenceName uuid name"))], "storageContainers dataSourceImages"
            ),
        )
    ],
    **declare_keys(ANY, "clusterOSImage preloadedOSImageName"),
}
_OVIRT = {
    **_BALANCER,
    **declare_keys(TEXT, "api_vip ingress_vip"),
    **declare_keys([TEXT], "api_vips ingress_vips"),
    **declare_keys(TEXT, "ovirt_cluster_id ovirt_storage_domain_id vnicProfileID"),
    **declare_keys(ANY, "ovirt_network_name dns_vip"),
    "affinityGroups": [OpenMapping(declare_keys(TEXT, "name priority"))],
}
_SECTIONS = {"baremetal": _BAREMETAL, "vsphere": _VSPHERE, "openstack": _OPENSTACK, "nutanix": _NUTANIX,
             "ovirt": _OVIRT}  # fmt: skip

INSTALL_CONFIG = {
    **declare_keys(
        TEXT, "apiVersion kind baseDomain publish credentialsMode featureSet cpuPartitioningMode osImageStream"
    ),
    **declare_keys(HIDDEN, "pullSecret sshKey additionalTrustBundle"),
    **declare_keys(_POOL, "controlPlane arbiter"),
    **declare_keys(_SOURCES, "imageContentSources imageDigestSources"),
    **declare_keys(ANY, "operatorPublishingStrategy pki"),
    "additionalTrustBundlePolicy": TEXT,
    "metadata": METADATA,
    "compute": [_POOL],
    "networking": {
        **declare_keys(TEXT, "networkType type machineCIDR serviceCIDR"),
        **declare_keys(_CLUSTER_NETWORKS, "clusterNetwork clusterNetworks"),
        "machineNetwork": [{"cidr": TEXT}],
        "serviceNetwork": [TEXT],
        "clusterNetworkMTU": NUMBER,
        "ovnKubernetesConfig": {"ipv4": {"internalJoinSubnet": TEXT}},
    },
    "platform": {
        **_CLOUDS,
        **{name: {**section, "defaultMachinePlatform": _POOLS[name]} for name, section in _SECTIONS.items()},
        "none": {},
        "external": declare_keys(TEXT, "platformName cloudControllerManager"),
    },
    "proxy": {**declare_keys(HIDDEN, "httpProxy httpsProxy"), "noProxy": TEXT},
    "fips": FLAG,
    "featureGates": [TEXT],
    "capabilities": {"baselineCapabilitySet": TEXT, "additionalEnabledCapabilities": [TEXT]},
    "bootstrapInPlace": {"installationDisk": TEXT},
}

_AGENT_COMMON = {
    **declare_keys(TEXT, "apiVersion kind"),
    "metadata": METADATA,
    "bootArtifactsBaseURL": URL,
    "hosts": [
        {
            **declare_keys(TEXT, "hostname role"),
            "interfaces": INTERFACE_MACS,
            "rootDeviceHints": ROOT_DEVICE,
            "networkConfig": NMSTATE,
            "bmc": _BMC,
        }
    ],
}
AGENT_CONFIG = {**_AGENT_COMMON, "rendezvousIP": TEXT, "additionalNTPSources": [TEXT], "minimalISO": FLAG}
NODES_CONFIG = {**_AGENT_COMMON, "cpuArchitecture": TEXT, "sshKey": HIDDEN}
