"""Renders the report as one self-contained HTML page."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import jinja2

from .._checks.catalogue import get_responsible_team
from . import diagram, formatting


def render_html(report: Mapping[str, Any]) -> str:
    findings_by_team: dict[str, list[Mapping[str, Any]]] = {}
    for finding in report["findings"]:
        if finding["status"] in formatting.FAULT_STATUSES:
            findings_by_team.setdefault(get_responsible_team(finding["id"]), []).append(finding)
    # Plain Jinja, because Ansible's templating would also evaluate expressions inside the values.
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(os.path.dirname(__file__)),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("report.html.j2").render(
        report=report,
        formatting=formatting,
        findings_by_team=findings_by_team,
        diagram=diagram.draw_diagram(report) if "plan" in report else None,
        box_width=diagram.BOX_WIDTH,
        line_height=diagram.LINE_HEIGHT,
    )
    return formatting.sanitize_text(page) + "\n"
