"""A pytest plugin that prints the Makefile targets of the tools that the selected lab tests use.

    pytest -p tests.lab.tools --collect-only tests/integration -k dhcp

The lab has no route out, so `make integration` runs this first and installs those tools. A test uses a tool if the
tool's pattern occurs in the source of the test, of its fixtures, or of any definition under tests/ that these refer
to, directly or indirectly.
"""

import ast
import re
from collections import defaultdict
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

_CHECKOUT = Path(__file__).resolve().parents[2]
# By target under .cache. Every lab test also needs test-tools and lab-packages.
TOOL_PATTERNS = {
    "awx": r"\.cache/awx",
    "kube-apiserver": r"\bControlPlane\b",
    "lab-boot": r"\bTOOLS\b",
    "lab-browser": r"\.cache/browser",
    "lab-domain": r"\.cache/domain",
    "lab-openstack": r"\bLabCloud\b",
    "lab-system": r"\bsystemd=(?!False)",
    "newest-core": r"\.cache/core-newest",
    "oldest-core": r"\.cache/core-2\.16",
    "powershell": r"\.cache/powershell",
    "vcsim": r"\bLabVcenter\b",
}


def pytest_report_collectionfinish(items):
    names = set()
    for item in items:
        names.add(f"{item.module.__name__}.{item.originalname}")
        # pytest has no public API for the definitions of an item's fixtures.
        for definitions in item._fixtureinfo.name2fixturedefs.values():
            names.update(f"{fixture.func.__module__}.{fixture.func.__name__}" for fixture in definitions)
    return " ".join(["lab tools:", *find_tools(names)])


def find_tools(qualified_names):
    """Return the sorted tools that the top-level definitions `qualified_names` use, directly or indirectly."""
    tools = set()
    visited = set()
    pending = set(qualified_names)
    while pending:
        qualified_name = pending.pop()
        visited.add(qualified_name)
        module, _, name = qualified_name.rpartition(".")
        definitions, imports = _parse_module(module)
        for statement in definitions.get(name, []):
            source = ast.unparse(statement)
            tools.update(tool for tool, pattern in TOOL_PATTERNS.items() if re.search(pattern, source))
            pending.update(_iter_references(statement, module, imports))
        pending -= visited
    return sorted(tools)


@cache
def _parse_module(module):
    """Return the top-level statements of `module` and the qualified names of its imports, both by local name.

    Both are empty for a module outside tests/.
    """
    definitions = defaultdict(list)
    imports = {}
    path = _CHECKOUT.joinpath(*module.split(".")).with_suffix(".py")
    if not module.startswith("tests.") or not path.exists():
        return definitions, imports
    for statement in ast.parse(path.read_text()).body:
        if isinstance(statement, ast.ImportFrom):
            source = resolve_name("." * statement.level + (statement.module or ""), module.rpartition(".")[0])
            imports |= {alias.asname or alias.name: f"{source}.{alias.name}" for alias in statement.names}
        elif isinstance(statement, (ast.FunctionDef, ast.ClassDef)):
            definitions[statement.name].append(statement)
        else:
            for node in ast.walk(statement):
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                    definitions[node.id].append(statement)
    return definitions, imports


def _iter_references(statement, module, imports):
    """Yield the qualified name of everything that `statement` in `module` may refer to."""
    for node in ast.walk(statement):
        if isinstance(node, ast.Name):
            yield imports.get(node.id, f"{module}.{node.id}")
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id in imports:
            yield f"{imports[node.value.id]}.{node.attr}"
