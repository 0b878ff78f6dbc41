"""Parses auth/kubeconfig in the install directory into metadata that is safe to store, and its credentials."""

from __future__ import annotations

import base64
import os
from dataclasses import dataclass, field
from typing import Optional

from ...module_utils._parsing.source import ConfigError, SourceLocation, SourceMessage
from ...module_utils._probes.kubernetes import CERTIFICATE, TOKEN
from . import certificates, document
from .document import Field
from .ovirt import ReadFile


@dataclass
class Kubeconfig:
    path: str
    missing: bool = False
    problem: Optional[SourceMessage] = None
    # The CA certificates, as base64 DER.
    authorities: list[str] = field(default_factory=list)


def read_kubeconfig(install_directory: str, api_name: str, read_file: ReadFile) -> tuple[Kubeconfig, dict[str, str]]:
    """Return the kubeconfig in `install_directory`, and its credentials for the cluster at `api_name`.

    The cluster is selected by `api_name` and not by current-context, because 'oc login' adds other entries.
    """
    path = os.path.join(install_directory, "auth", "kubeconfig")

    def read_data(entry: Field, key: str) -> bytes:
        inline = entry.get(f"{key}-data")
        file = entry.get(key)
        try:
            file_content = (
                read_file(os.path.join(install_directory, "auth", file.text)) if file.text and not inline.text else None
            )
            return file_content or base64.b64decode(inline.text)
        except ValueError:
            raise ConfigError(inline.location, f"{key}-data is not base64") from None

    try:
        text = read_file(path)
        if text is None:
            return Kubeconfig(path, missing=True), {}
        root = document.parse_document(path, document.decode_text(path, text)[0])
        clusters = [entry.get("cluster") for entry in root.get("clusters").get_items()]
        selected_clusters = [
            cluster for cluster in clusters if f"//{api_name}:" in f"{cluster.get('server').text}:"
        ] or clusters[:1]
        authorities = []
        for cluster in selected_clusters:
            authorities += certificates.extract_certificates(read_data(cluster, "certificate-authority"))
        if not authorities:
            raise ConfigError(
                selected_clusters[0].location if selected_clusters else SourceLocation(path, 1),
                "names no cluster with a certificate authority",
            )
        users = [entry.get("user") for entry in _find_users(root, selected_clusters)]
        key_pairs = [(read_data(user, "client-certificate"), read_data(user, "client-key")) for user in users]
    except ConfigError as error:
        return Kubeconfig(path, problem=error.source_message), {}
    credentials = [(CERTIFICATE, b"\n".join(pair).decode("ascii", "replace")) for pair in key_pairs if all(pair)]
    credentials += [(TOKEN, user.get("token").text) for user in users if user.get("token").text]
    kubeconfig = Kubeconfig(path, authorities=authorities)
    if not credentials:
        message = "no context for this cluster has a user with a client certificate or a token"
        kubeconfig.problem = SourceMessage(selected_clusters[0].location, message)
    return kubeconfig, dict(credentials[:1])


def _find_users(root: Field, clusters: list[Field]) -> list[Field]:
    """Return only the users that a context binds to `clusters`, so that no other cluster's credentials are sent."""
    cluster_names = {cluster.parent.get("name").text for cluster in clusters if cluster.parent}
    contexts = [entry.get("context") for entry in root.get("contexts").get_items()]
    user_names = {context.get("user").text for context in contexts if context.get("cluster").text in cluster_names}
    return [entry for entry in root.get("users").get_items() if entry.get("name").text in user_names]
