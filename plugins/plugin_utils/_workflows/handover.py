"""The workflow of handover.yml: write the work order from the plan, without contacting any host."""

from __future__ import annotations

import os

from .._handover import gaps, package
from .._plan.variables import Variables


def write_handover(variables: Variables) -> str:
    """Write the files of the work order, and return a summary for the terminal. Raises InputError."""
    site = package.build_planned_site(variables)
    directory = os.path.join(variables.get_cluster_directory(variables.get_report_root()), "handover")
    contents_by_name = package.render_files(site)
    package.write_files(directory, contents_by_name)
    lines = [f"Work order for {site.plan.domain}, in {directory}:", f"  {', '.join(contents_by_name)}"]
    lines += [f"Still open: {open_point}" for open_point in gaps.find_open_points(site)]
    return "\n".join(lines)
