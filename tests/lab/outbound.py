"""The outbound services of a node: a registry, a proxy and an NTP server, each on a separate host."""

import base64
import hashlib
import io
import json
import tarfile
import time
from pathlib import Path

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils

from . import configs, daemons
from .certificates import Certificate

MIRROR_NAME = "registry.example.test"
MIRROR = f"{MIRROR_NAME}:5000"
TAG = "4.16.5-x86_64"
RELEASE = "openshift/release-images"
CONTENT = "openshift/release"
SPARE = "spare/release"
PROXY_PASSWORD = "proxy%20p%40ss"
PROXY = f"http://lab:{PROXY_PASSWORD}@proxy.example.test:3128"
# The htpasswd entries for configs.PULL_SECRET and PROXY.
REGISTRY_USERS = "lab-user:$2y$04$groundcrewlabsaltgrouuW12XHKD0hwbtF/JGk5FymZUcV4IPWOG\n"
_PROXY_USERS = "lab:$apr1$lab$pnzZP/H/0TmSD0T9hWKqS0\n"
_STORE = "/var/lib/registry/docker/registry/v2"
_REVISIONS = "_manifests/revisions"
_DOCKER = "application/vnd.docker"
BASE_LAYER = b"the base image"


def make_pull_secret(auth=configs.PULL_SECRET, registry=MIRROR):
    return json.dumps({"auths": {registry: {"auth": auth}}})


def make_mirror_list(mirror=MIRROR):
    return [
        {"source": "quay.io/openshift-release-dev/ocp-release", "mirrors": [f"{mirror}/{RELEASE}"]},
        {"source": "quay.io/openshift-release-dev/ocp-v4.0-art-dev", "mirrors": [f"{mirror}/{CONTENT}"]},
    ]


def _add_named_host(site, name, number):
    site.append(configs.ZONE, f"{name} IN A 192.0.2.{number}")
    return site.add_host(name, number, ssh=False)


class LabMirror:
    """A docker-registry that contains the release, and that the site's install-config uses as its mirror."""

    def __init__(self, site):
        self.site = site
        self.authority = Certificate("lab-ca")
        self.host = _add_named_host(site, "registry", 6)
        self.auth = {"htpasswd": {"realm": "lab", "path": "/etc/registry/users"}}
        self.headers = {}
        self.host.write("/etc/registry/users", REGISTRY_USERS)
        self.platform_digests = {}
        self.digest = self.push_release()
        self.serve()
        site.install_config |= {
            "pullSecret": make_pull_secret(),
            "additionalTrustBundle": self.authority.pem,
            "imageDigestSources": make_mirror_list(),
        }
        site.variables["preflight_version"] = "4.16.5"
        site.skipped = []

    def store_blob(self, repository, content, kind="_layers", **extra):
        """Write `content` directly into the registry's storage, and return its descriptor."""
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        digest = hashlib.sha256(data).hexdigest()
        blob = self.host.path(f"{_STORE}/blobs/sha256/{digest[:2]}/{digest}/data")
        blob.parent.mkdir(parents=True, exist_ok=True)
        blob.write_bytes(data)
        self.host.write(f"{_STORE}/repositories/{repository}/{kind}/sha256/{digest}/link", f"sha256:{digest}")
        return {"digest": f"sha256:{digest}", "size": len(data), **extra}

    def _store_manifest(self, repository, manifest, tag):
        stored = self.store_blob(
            repository, {"schemaVersion": 2, **manifest}, _REVISIONS, mediaType=manifest["mediaType"]
        )
        if tag:
            self.host.write(f"{_STORE}/repositories/{repository}/_manifests/tags/{tag}/current/link", stored["digest"])
        return stored

    def push_image(self, repository, tag, name="", layers=(), architecture="amd64"):
        config = {"architecture": architecture, "os": "linux", "author": name}
        manifest = {
            "mediaType": f"{_DOCKER}.distribution.manifest.v2+json",
            "config": self.store_blob(repository, config, mediaType=f"{_DOCKER}.container.image.v1+json"),
            "layers": [
                self.store_blob(repository, layer, mediaType=f"{_DOCKER}.image.rootfs.diff.tar.gzip")
                for layer in layers
            ],
        }
        return {
            **self._store_manifest(repository, manifest, tag),
            "platform": {"architecture": architecture, "os": "linux"},
        }

    def _push_architectures(self, architectures, repository, tag, *extra):
        if len(architectures) == 1:
            return self.push_image(repository, tag, *extra, *architectures)
        manifests = [self.push_image(repository, "", *extra, architecture) for architecture in architectures]
        self.platform_digests |= {
            (extra[0], manifest["platform"]["architecture"]): manifest["digest"] for manifest in manifests
        }
        return self._store_manifest(
            repository, {"mediaType": f"{_DOCKER}.distribution.manifest.list.v2+json", "manifests": manifests}, tag
        )

    def push_content(self, repository, count=5, architectures=("amd64",)):
        names = ["etcd", *(f"part-{number}" for number in range(1, count))]
        tags = {"etcd": f"{TAG}-etcd"}
        return {
            name: self._push_architectures(architectures, repository, tags.get(name), name, [])["digest"]
            for name in names
        }

    def push_release(self, tag=TAG, count=5, architectures=("amd64",)):
        self.images = self.push_content(CONTENT, count, architectures)
        source = make_mirror_list()[1]["source"]
        tags = [
            {"name": name, "from": {"kind": "DockerImage", "name": f"{source}@{digest}"}}
            for name, digest in self.images.items()
        ]
        image_references = json.dumps({"kind": "ImageStream", "spec": {"tags": tags}}).encode()
        layer = io.BytesIO()
        with tarfile.open(fileobj=layer, mode="w:gz") as archive:
            member = tarfile.TarInfo("release-manifests/image-references")
            member.size = len(image_references)
            archive.addfile(member, io.BytesIO(image_references))
        return self._push_architectures(architectures, RELEASE, tag, "release", [BASE_LAYER, layer.getvalue()])[
            "digest"
        ]

    def remove_manifest(self, digest, repository=CONTENT):
        self.host.run(f"rm -r {_STORE}/repositories/{repository}/{_REVISIONS}/{digest.replace(':', '/')}")

    def serve(self, issuer=None, names=(MIRROR_NAME,), tls=True, **dates):
        certificate = Certificate(MIRROR_NAME, issuer or self.authority, names, **dates)
        self.host.write("/etc/registry/tls.pem", certificate.pem + certificate.key_pem)
        files = dict.fromkeys(("certificate", "key"), "/etc/registry/tls.pem")
        config = {
            "version": 0.1,
            "storage": {"filesystem": {"rootdirectory": "/var/lib/registry"}},
            "http": {"addr": ":5000", "headers": self.headers, **({"tls": files} if tls else {})},
            **({"auth": self.auth} if self.auth else {}),
        }
        self.host.write("/etc/registry/config.yml", json.dumps(config))
        self.stop()
        daemons.start_daemon(self.host, "docker-registry")

    def stop(self):
        self.host.run("/etc/init.d/docker-registry stop; true")

    def use_tokens(self, scheme="https", issuer=None):
        """Start a mock token service, and return its host. The real registry verifies its tokens."""
        host = _add_named_host(self.site, "tokens", 7)
        signer = Certificate("token-signer")
        certificate = Certificate("tokens", issuer or self.authority, ["tokens.example.test"])
        host.write("/etc/tokens.pem", certificate.pem + certificate.key_pem if scheme == "https" else "")
        host.write("/etc/tokens.json", json.dumps({f"Basic {configs.PULL_SECRET}": _make_token(signer)}))
        host.write("/etc/token_service.py", Path(__file__).with_name("token_service.py").read_text())
        daemons.start_daemon(host, "token-service")
        self.host.write("/etc/registry/signer.pem", signer.pem)
        realm = f"{scheme}://tokens.example.test:5001/token"
        self.auth = {
            "token": {"realm": realm, "service": "lab", "issuer": "lab", "rootcertbundle": "/etc/registry/signer.pem"}
        }
        self.serve()
        return host


def _make_token(signer):
    def encode_segment(data):
        return base64.urlsafe_b64encode(data if isinstance(data, bytes) else json.dumps(data).encode()).rstrip(b"=")

    access = [{"type": "repository", "name": name, "actions": ["pull"]} for name in (RELEASE, CONTENT, SPARE)]
    claims = {"iss": "lab", "aud": "lab", "sub": "lab-user", "exp": int(time.time()) + 3600, "access": access}
    signed = encode_segment({"typ": "JWT", "alg": "ES256", "x5c": [signer.der]}) + b"." + encode_segment(claims)
    numbers = utils.decode_dss_signature(signer.key.sign(signed, ec.ECDSA(hashes.SHA256())))
    return (signed + b"." + encode_segment(b"".join(number.to_bytes(32, "big") for number in numbers))).decode()


def add_proxy(site, ports="443 5000"):
    """Start squid with authentication, allow `ports`, and add it to the site's install-config."""
    host = _add_named_host(site, "proxy", 8)
    host.write("/etc/squid/users", _PROXY_USERS)
    host.write(
        "/etc/squid/squid.conf",
        "http_port 3128\ncache_effective_user nobody\npid_filename none\naccess_log none\ncache_log /dev/null\n"
        "cache deny all\npinger_enable off\nvisible_hostname proxy\nshutdown_lifetime 0 seconds\n"
        "auth_param basic program /usr/lib/squid/basic_ncsa_auth /etc/squid/users\nacl known proxy_auth REQUIRED\n"
        f"acl allowed port {ports}\nhttp_access deny !known\nhttp_access allow allowed\nhttp_access deny all\n",
    )
    daemons.start_daemon(host, "squid")
    site.install_config["proxy"] = {"httpProxy": PROXY, "httpsProxy": PROXY, "noProxy": ".example.test"}
    return host


def add_time_server(site, number=9, config="allow\nlocal stratum 10", offset="+0"):
    """Start chronyd with a clock error of `offset`, and add it to the nodes' NTP servers."""
    host = site.add_host(f"time{number}", number, ssh=False)
    host.write("/etc/chrony/chrony.conf", f"{config}\ncmdport 0\nbindcmdaddress /\npidfile /run/chronyd.pid\n")
    host.write("/etc/chrony/offset", offset)
    daemons.start_daemon(host, "chronyd")
    site.variables.setdefault("preflight_ntp_servers", []).append(f"192.0.2.{number}")
    return host
