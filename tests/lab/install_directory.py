"""Simulates the files that openshift-install writes to the install directory, in the formats of its source code."""

import base64
import json

from .certificates import Certificate

STATE = ".openshift_install_state.json"
LOG = ".openshift_install.log"
KUBECONFIG_KEY = "a3ViZWNvbmZpZy1uZXZlci1pbi1hbnktb3V0cHV0"


def _encode_base64(text):
    return base64.b64encode(text.encode()).decode()


def make_pointer_ignition(root, spec="3.2.0", source="https://api-int.lab.example.test:22623/config/master"):
    authorities = [{"source": f"data:text/plain;charset=utf-8;base64,{_encode_base64(root.pem)}"}]
    header = {"config": {"merge": [{"source": source}]}, "security": {"tls": {"certificateAuthorities": authorities}}}
    return json.dumps({"ignition": {**header, "version": spec}})


def simulate_create_install_config(config):
    asset = {"config": config, "file": {"Filename": "install-config.yaml", "Data": _encode_base64(json.dumps(config))}}
    return {STATE: json.dumps({"*installconfig.InstallConfig": asset})}


def simulate_create_ignition_configs(config, hours_old=1, spec="3.2.0"):
    root = Certificate("root-ca", hours_old=hours_old, hours=87600)
    signer = Certificate("kubelet-signer", hours_old=hours_old, hours=24)
    contents = {"root-ca.crt": root.pem, "kubelet-signer.crt": signer.pem, "kubelet-signer.key": signer.key_pem}
    files = [
        {"path": f"/opt/openshift/tls/{name}", "contents": {"source": f"data:text/plain;base64,{_encode_base64(text)}"}}
        for name, text in contents.items()
    ]
    state = json.loads(simulate_create_install_config(config)[STATE]) | {
        "*installconfig.ClusterID": {"UUID": "00000000-0000-4000-8000-000000000000", "InfraID": "lab-x7k2p"},
        "*tls.KubeletCSRSignerCertKey": {
            "CertRaw": _encode_base64(signer.pem),
            "KeyRaw": _encode_base64(signer.key_pem),
        },
    }
    return {
        STATE: json.dumps(state),
        LOG: 'level=debug msg="OpenShift Installer 4.16.5"\n',
        "metadata.json": '{"clusterName": "lab", "infraID": "lab-x7k2p"}',
        "auth/kubeconfig": f"server: https://api.lab.example.test:6443\nclient-key-data: {KUBECONFIG_KEY}\n",
        "bootstrap.ign": json.dumps({"ignition": {"version": spec}, "storage": {"files": files}}),
        "master.ign": make_pointer_ignition(root, spec),
        "worker.ign": make_pointer_ignition(root, spec, "https://api-int.lab.example.test:22623/config/worker"),
    }


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
