"""Each daemon's code stays in its package, and module_utils has no import cycles."""

import ast
import graphlib
import re

from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.drivers import DRIVERS
from ansible_collections.groundcrew.openshift.plugins.module_utils._daemons.readers import READERS

from tests.unit.fake_site import CHECKOUT

PLUGINS = CHECKOUT / "plugins"
FILES = {path.relative_to(PLUGINS).with_suffix("").parts: path for path in PLUGINS.rglob("*.py")}
TREES = {name: ast.parse(path.read_text()) for name, path in FILES.items()}
DAEMONS = ("module_utils", "_daemons")
REGISTRY = {(*DAEMONS, "readers"), (*DAEMONS, "drivers")}


def iter_imports(name):
    """Yield the modules that `name` imports, even in a function or under TYPE_CHECKING: Ansible copies those too."""
    for node in ast.walk(TREES[name]):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = (*name[: -node.level], *(node.module.split(".") if node.module else ()))
            yield from ((*base, alias.name) if (*base, alias.name) in FILES else base for alias in node.names)


IMPORTS = {name: set(iter_imports(name)) for name in FILES}


def get_daemon_package(name):
    return name[2] if name[:2] == DAEMONS and len(name) > 3 else None


def test_only_the_registry_imports_a_daemon():
    pairs = ((name, imported) for name in FILES.keys() - REGISTRY for imported in IMPORTS[name])
    assert [
        (name, imported)
        for name, imported in pairs
        if get_daemon_package(imported) not in (None, get_daemon_package(name))
    ] == []


def test_every_daemon_package_has_registered_reader_and_driver():
    packages = sorted(set(filter(None, map(get_daemon_package, FILES))))
    assert sorted(type(reader).__module__.split(".")[-2] for reader in READERS) == packages
    assert [driver.key for driver in DRIVERS] == [reader.key for reader in READERS]


def test_shared_code_does_not_compare_daemon_names():
    daemon_name_pattern = re.compile("|".join(name for driver in DRIVERS for name in (driver.key, *driver.names)))
    packages = {"_editing", "_transaction", "_balancer", "_dns", "_dhcp", "_system"}
    shared_modules = [name for name in FILES if name[1] in packages]
    assert {name[1] for name in shared_modules} == packages
    comparisons = (
        (name, node) for name in shared_modules for node in ast.walk(TREES[name]) if isinstance(node, ast.Compare)
    )
    constants = (
        (name, operand.value)
        for name, node in comparisons
        for operand in ast.walk(node)
        if isinstance(operand, ast.Constant)
    )
    assert [(name, text) for name, text in constants if daemon_name_pattern.fullmatch(str(text))] == []


def test_observer_imports_no_editor():
    copied_modules = [("module_utils", "_observer")]
    for name in copied_modules:
        copied_modules += IMPORTS[name].difference(copied_modules)
    assert (*DAEMONS, "readers") in copied_modules
    for word in ("edit", "driver", "verifier"):
        assert any(word in name[-1] for name in FILES), word
        assert [name for name in copied_modules if word in name[-1]] == []
    assert "_transaction" in {name[1] for name in FILES} - {name[1] for name in copied_modules}


def test_modules_and_packages_have_no_import_cycle():
    module_names = [name for name in FILES if name[0] == "module_utils"]
    for depth in (None, 2):
        graph = {}
        for name in module_names:
            graph.setdefault(name[:depth], set()).update(
                {imported[:depth] for imported in IMPORTS[name]} - {name[:depth]}
            )
        graphlib.TopologicalSorter(graph).prepare()


def test_package_init_files_are_empty():
    assert [path for path in (PLUGINS / "module_utils").rglob("__init__.py") if path.stat().st_size] == []
