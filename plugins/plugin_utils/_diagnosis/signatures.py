"""Loads the signatures. Each YAML file documents its keys."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Any

import yaml

from ...module_utils._logs.model import LogPattern

CERTAIN = "certain"
LIKELY = "likely"
VAGUE = "vague"
HINT = "hint"
WEIGHTS = (CERTAIN, LIKELY, VAGUE, HINT)
STAGES = ("config", "infrastructure", "image", "ignition", "api", "bootstrap", "install")
# Skipped inside directories and archives, because they contain secrets, error texts that did not occur, or our reports.
EXCLUDED_FILES = [
    "*.ign", "*.iso", "*.inspect", "*.sh", "*.py", "*.md", "*.html", "*.key", "*.crt", "*.pem", "*.tfstate*",
    "*.tfvars*", ".openshift_install_state.json", "install-config.yaml*", "auth/*", "*kubeconfig", "rendered-assets/*",
    "customresourcedefinitions*", "configmaps*", "secrets*", "prometheusrules*", "machineconfigs*", "openapi.json*",
    "controllerconfigs*", "audit_logs/*", "audit*.log*", "report.json", "evidence.json", "junit.xml",
]  # fmt: skip


@dataclass
class ConnectionTarget:
    name: str
    label: str
    url: str
    line: str = ""


@dataclass(eq=False)
class Signature:
    sample: str
    checks: list[str] = field(default_factory=list)
    weight: str = ""
    stage: str = ""
    explanation: str = ""
    unless: str = ""
    # Only for failed connections.
    targets: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    line: str = ""
    transient: bool = False
    # Only for messages and milestones.
    phrases: list[str] = field(default_factory=list)
    also: str = ""
    # Only for milestones.
    resolved_stages: list[str] = field(default_factory=list)
    applies_across_files: bool = False
    outcome: str = ""
    starts_wait: bool = False


@dataclass
class Signatures:
    targets: list[ConnectionTarget]
    connections: list[Signature]
    # Keyed by pattern name.
    messages: dict[str, Signature]
    milestones: dict[str, Signature]

    @property
    def patterns(self) -> list[LogPattern]:
        return [
            LogPattern(
                name, signature.phrases, signature.also, signature.unless, "message" if name in self.messages else name
            )
            for name, signature in {**self.messages, **self.milestones}.items()
        ]


def load_signatures() -> Signatures:
    def load_rows(name: str) -> list[dict[str, Any]]:
        with open(os.path.join(os.path.dirname(__file__), f"{name}.yml"), encoding="utf-8") as stream:
            return list(yaml.safe_load(stream))

    def load_by_name(name: str) -> dict[str, Signature]:
        return {f"{name} {index}": Signature(**row) for index, row in enumerate(load_rows(name))}

    targets = [ConnectionTarget(**row) for row in load_rows("targets")]
    return Signatures(
        targets, list(load_by_name("connections").values()), load_by_name("messages"), load_by_name("milestones")
    )
