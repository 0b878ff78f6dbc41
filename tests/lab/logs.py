"""Log lines in the formats that the installer, Ignition and the cluster print."""

import io
import tarfile

API = 'Still waiting for the Kubernetes API: Get "https://api.lab.example.test:6443/version?timeout=32s"'
MCS = 'ignition[812]: GET error: Get "https://api-int.lab.example.test:22623/config/master"'
VCENTER_LOOKUP_FAILURE = (
    "failed to create vSphere session: error setting up new vSphere SOAP client: Post https://vcenter.corp.test/sdk: "
    "dial tcp: lookup vcenter.corp.test on 172.30.0.10:53: no such host"
)
SYMPTOMS = [
    "ERROR Cluster operator console Available is False with DeploymentUnavailable: console is not available",
    'Get "https://localhost:6443/api": dial tcp [::1]:6443: connect: connection refused',
    "FATAL failed to initialize the cluster: Some cluster operators are still updating",
]
# Maps each line to the check IDs that must rank first for it.
INCIDENTS = {
    f"{MCS}: dial tcp 192.0.2.2:22623: connect: connection refused": ["lb.listener"],
    f"{MCS}: dial tcp 192.0.2.2:22623: connect: network is unreachable": ["dhcp.lease_time"],
    f"{MCS}: dial tcp 192.0.2.2:22623: connect: no route to host": ["lb.firewall"],
    "Discarding the Openshift Manifests that was provided in the target directory because its dependencies "
    "are dirty": ["assets.stale_dir"],
    f"{API}: x509: certificate signed by unknown authority": ["cluster.api_cert", "assets.stale_dir"],
    VCENTER_LOOKUP_FAILURE: ["vsphere.dns"],
    "failed getting VM from oVirt: Failed to parse CA Certificate in file": ["ovirt.ca"],
    "Unable to connect to the server: dial tcp: lookup api-int.lab.example.test: no such host": ["dns.api_int", "ovn.dns_records"],
    "dial tcp [fd02::1]:443: i/o timeout": ["config.dual_stack", "cluster.endpoints"],
    "Attempted to gather ClusterOperator status after installation failure: ... dial tcp 192.0.2.5:6443: connect: "
    "connection refused": ["cluster.api_reachable", "cluster.vip_owner", "net.vip_free", "dhcp.pool", "net.vrrp"],
    "Post https://vcenter.corp.test/sdk: dial tcp 192.0.2.6:443: connect: connection refused": ["dns.wildcard"],
    f"{API}: dial tcp: lookup api.lab.example.test on 192.0.2.53:53: no such host": ["dns.api"],
    "dial tcp: lookup oauth-openshift.apps.lab.example.test on 172.30.0.10:53: no such host": ["dns.apps"],
    'failed to upload: Post "https://esxi01.corp.test/nfc/52/disk-0.vmdk": dial tcp 192.0.2.43:443: connect: '
    "connection timed out": ["vsphere.esxi"],
    "ServerFaultCode: NoPermission: RESOURCE (vm-996:2000), ACTION (queryAssociatedProfile)": ["vsphere.privileges"],
    "Multiple VMs found": ["vsphere.vms"],
    'x509: certificate signed by unknown authority (possibly because of "crypto/rsa: verification error" while trying '
    'to verify candidate authority certificate "VMware Installer")': ["vsphere.tls"],
    "x509: certificate relies on legacy Common Name field, use SANs": ["registry.tls"],
    'failed to generate asset "Platform": please provide options to select from': ["openstack.flavors"],
    "x509: certificate has expired or is not yet valid: current time 2021-05-13T16:00:21Z is before "
    "2021-05-14T05:45:12Z": ["time.skew"],
    "unauthorized: access to the requested resource is not authorized": ["config.pull_secret"],
    "reading manifest 4.16.5-x86_64 in mirror.corp.test:5000/openshift/release-images: manifest unknown": ["registry.release"],
    "(lab_API): received an invalid passwd!": ["net.vrrp"],
    "leader failed to send out heartbeat on time; took too long, leader is overloaded likely from slow disk": ["host.disk"],
}  # fmt: skip


def format_installer_line(minute, message):
    """Return an installer log line in UTC+2. The nodes' journals are in UTC."""
    quoted = message.replace('"', '\\"')
    return f'time="2024-05-13T{12 + minute // 60}:{minute % 60:02}:00+02:00" level=debug msg="{quoted}"'


def format_journal_line(minute, message):
    return f"May 13 {10 + minute // 60}:{minute % 60:02}:30 node-0 {message}"


def make_healthy_install_logs():
    ingress = 'Get "https://oauth-openshift.apps.lab.example.test/healthz"'
    steps = {
        "installer": [
            "Consuming Install Config from target directory",
            "Waiting up to 20m0s for the Kubernetes API at https://api.lab.example.test:6443...",
            f"{API}: dial tcp 192.0.2.5:6443: connect: no route to host",
            f"{API}: dial tcp 192.0.2.5:6443: connect: connection refused",
            f"{API}: EOF",
            "API v1.29.6+aba1e8d up",
            "Bootstrap status: complete",
            f"Still waiting for the cluster to initialize: {ingress}: dial tcp 192.0.2.6:443: connect: connection refused",
            "Install complete!",
        ],
        "ignition": [
            f"{MCS}: dial tcp: lookup api-int.lab.example.test on [::1]:53: read udp [::1]:4->[::1]:53: read: connection refused",
            f"{MCS}: dial tcp 192.0.2.5:22623: connect: network is unreachable",
            f"{MCS}: dial tcp 192.0.2.5:22623: connect: connection refused",
            "ignition[812]: GET result: OK",
        ],
        "bootkube": [
            "Unable to connect to the server: dial tcp: lookup api-int.lab.example.test on 192.0.2.2:53: no such host",
            "Error from server: etcdserver: request timed out",
            "bootkube.service complete",
        ],
        "etcd": ["leader is overloaded likely from slow disk", *["saved snapshot"] * 6],
    }  # fmt: skip
    return {
        name: [
            (format_installer_line if name == "installer" else format_journal_line)(5 * index, line)
            for index, line in enumerate(lines)
        ]
        for name, lines in steps.items()
    }


def make_tar_archive(files, mode="w:gz"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()
