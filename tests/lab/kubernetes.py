"""A control plane: kube-apiserver and etcd on one master, and the install directory that belongs to it.

No controller runs, so a test writes the objects that one would. The machine config server is a mock.
"""

import base64
import json
import shlex

from . import daemons
from .certificates import Certificate
from .configs import DOMAIN
from .network import wait_until

MACHINES = "/apis/machine.openshift.io/v1beta1/namespaces/openshift-machine-api"
REQUESTS = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
_MASTER = "192.0.2.11"
_HEALTH_PAGE = """events {}
http { access_log off; server {
    listen 22623 ssl; ssl_certificate /etc/kubernetes/api.crt; ssl_certificate_key /etc/kubernetes/api.key;
    location = /healthz { return 200; }
} server { listen 127.0.0.1:80; } }
"""


def _encode_base64(text):
    return base64.b64encode(text.encode()).decode()


def build_kubeconfig(authority, admin):
    cluster = {"server": f"https://api.{DOMAIN}:6443", "certificate-authority-data": _encode_base64(authority.pem)}
    user = {"client-certificate-data": _encode_base64(admin.pem), "client-key-data": _encode_base64(admin.key_pem)}
    return json.dumps(
        {
            "clusters": [{"name": "lab", "cluster": cluster}],
            "contexts": [{"name": "admin", "context": {"cluster": "lab", "user": "admin"}}],
            "current-context": "admin",
            "users": [{"name": "admin", "user": user}],
        },
        indent=1,
    )


class ControlPlane:
    def __init__(self, site, services="172.30.0.0/16", api_name_from=None):
        """Start the control plane. `api_name_from` is another CA that signs the certificate for the name api."""
        self.site = site
        self.master = site.add_host("master-0", 11)
        self.authority = Certificate("kube-apiserver-lb-signer")
        self.admin = Certificate("system:admin", self.authority, organization="system:masters")
        default_certificate = Certificate("api", self.authority, [f"api.{DOMAIN}", f"api-int.{DOMAIN}"])
        sni_certificate = Certificate("api", api_name_from or self.authority, [f"api.{DOMAIN}"])
        for name, certificate in {
            "ca": self.authority,
            "admin": self.admin,
            "api": default_certificate,
            "named": sni_certificate,
        }.items():
            self.master.write(f"/etc/kubernetes/{name}.crt", certificate.pem)
            self.master.write(f"/etc/kubernetes/{name}.key", certificate.key_pem)
        flags = {
            "etcd-servers": "http://127.0.0.1:2379",
            "advertise-address": _MASTER,
            "service-cluster-ip-range": services,
            "authorization-mode": "RBAC",
            "client-ca-file": "ca.crt",
            "tls-cert-file": "api.crt",
            "tls-private-key-file": "api.key",
            "tls-sni-cert-key": "named.crt,named.key",
            "service-account-issuer": "https://kubernetes.default.svc",
            "service-account-key-file": "api.crt",
            "service-account-signing-key-file": "api.key",
            "endpoint-reconciler-type": "none",
        }
        self.master.write("/etc/kubernetes/flags", " ".join(f"--{name}={value}" for name, value in flags.items()))
        self.master.write("/etc/nginx/nginx.conf", _HEALTH_PAGE)
        self.master.run("mkdir -p /var/lib/nginx")
        for daemon in ("etcd", "kube-apiserver", "nginx"):
            daemons.start_daemon(self.master, daemon)
        wait_until(lambda: self.call_api("GET", "/readyz") == "ok", "the API to be ready", 120)
        self.write_kubeconfig(self.authority, self.admin)

    def write_kubeconfig(self, authority, admin):
        (self.site.directory / "auth").mkdir(exist_ok=True)
        (self.site.directory / "auth/kubeconfig").write_text(build_kubeconfig(authority, admin))

    def call_api(self, method, path, body=None):
        kind = "merge-patch+json" if method == "PATCH" else "json"
        command = [
            "curl",
            "-sk",
            "--cert",
            "admin.crt",
            "--key",
            "admin.key",
            "-X",
            method,
            f"https://{_MASTER}:6443{path}",
        ]
        if body:
            command += ["-H", f"Content-Type: application/{kind}", "-d", json.dumps(body)]
        return self.master.run(f"cd /etc/kubernetes && {shlex.join(command)}", check=False).stdout

    def send_change(self, method, path, body):
        response = json.loads(self.call_api(method, path, body))
        assert response.get("status") != "Failure", response

    def create_object(self, path, name, labels=None, **body):
        self.send_change("POST", path, {"metadata": {"name": name, "labels": labels or {}}, **body})

    def add_node(self, name, role, address):
        status = {"addresses": [{"type": "InternalIP", "address": address}]}
        self.create_object("/api/v1/nodes", name, {f"node-role.kubernetes.io/{role}": ""}, status=status)

    def set_endpoint(self, address):
        path = "/api/v1/namespaces/default/endpoints"
        self.call_api("DELETE", f"{path}/kubernetes")
        self.create_object(path, "kubernetes", subsets=[{"addresses": [{"ip": address}], "ports": [{"port": 6443}]}])

    def add_machine_api(self):
        self.create_object("/api/v1/namespaces", "openshift-machine-api")
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        for kind in ("Machine", "MachineSet"):
            plural = f"{kind.lower()}s"
            spec = {"group": "machine.openshift.io", "scope": "Namespaced", "names": {"kind": kind, "plural": plural}}
            spec["versions"] = [{"name": "v1beta1", "served": True, "storage": True, "schema": schema}]
            self.create_object(
                "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", f"{plural}.{spec['group']}", spec=spec
            )
            wait_until(lambda plural=plural: '"items"' in self.call_api("GET", f"{MACHINES}/{plural}"), plural)

    def add_to_machine_api(self, kind, name, **body):
        self.create_object(
            f"{MACHINES}/{kind.lower()}s", name, apiVersion="machine.openshift.io/v1beta1", kind=kind, **body
        )

    def request_certificate(self, name, node):
        pem = self.master.run(
            "openssl req -new -key /etc/kubernetes/admin.key -subj "
            + shlex.quote(f"/O=system:nodes/CN=system:node:{node}")
        )
        signer = "kubernetes.io/kube-apiserver-client-kubelet"
        self.create_object(
            REQUESTS, name, spec={"request": _encode_base64(pem), "signerName": signer, "usages": ["client auth"]}
        )

    def approve_csr(self, name):
        status = {"conditions": [{"type": "Approved", "status": "True"}]}
        self.send_change("PATCH", f"{REQUESTS}/{name}/approval", {"status": status})
