"""Prints docs/checks.md, from the check declarations."""

from __future__ import annotations

import textwrap

from ansible_collections.groundcrew.openshift.plugins.plugin_utils._checks.catalogue import CHECKS, get_check_steps

INTRODUCTION = """# Checks

<!-- Written by `make docs` from plugins/plugin_utils/_checks. -->

IDs are stable. Use them, or their area, in `preflight_only` and `preflight_skip`. A check that does not apply to
the platform or phase is omitted from the report. [The report](report.md) explains the statuses and steps.

| Term | Meaning |
|---|---|
| Area | The part of an ID before the dot, such as `dns` |
| Phase | The value of `preflight_phase`: `before` (the install has not started), `bootstrap` or `installed` |
| Step | The part of the install that a check covers. It is `proved` if its required checks ran and none failed. |
| Installer host | The host that runs `openshift-install` |
| Vantage | An inventory host that sends the network probes |
| Planned | Specified by install-config, agent-config or the `preflight_*` variables |
| Pool | In the `lb` and `rehearsal` checks, the backend servers of one load balancer port |
| State file | `.openshift_install_state.json` in the install directory |
"""


def render() -> str:
    parts = [INTRODUCTION]
    for check in CHECKS.values():
        body = textwrap.fill(f"{check.title}. {check.reason}".replace("*.", "\\*."), 118, break_on_hyphens=False)
        steps = ", ".join(f"`{name}`" for name in get_check_steps(check))
        if not check.coverage_group:
            steps += " (can be proved without this check)"
        parts.append(f"## `{check.id}`\n\n{body}\n\nRemedy: {check.remedy}\n\nStep: {steps}.\n")
    return "\n".join(parts)


if __name__ == "__main__":
    print(render(), end="")
