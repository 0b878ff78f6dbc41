import importlib

import pytest
from ruamel.yaml import YAML

from scripts import role_readmes
from tests.unit.fake_site import CHECKOUT

PLUGINS = "ansible_collections.groundcrew.openshift.plugins"
MODULES = sorted(path.stem for path in (CHECKOUT / "plugins/modules").glob("[a-z]*.py"))
load_yaml = YAML(typ="safe").load
VERSION = load_yaml(CHECKOUT / "galaxy.yml")["version"]


def extract_signature(options):
    """Return the attributes of `options` that must be equal in the argument spec and the documentation."""
    return {
        name: (
            [spec.get(key) for key in ("type", "elements", "default")],
            [bool(spec.get("required")), sorted(spec.get("choices", []))],
            extract_signature(spec.get("options") or spec.get("suboptions") or {}),
        )
        for name, spec in options.items()
    }


@pytest.mark.parametrize("name", MODULES)
def test_documented_options_match_argument_spec(name):
    module = importlib.import_module(f"{PLUGINS}.modules.{name}")
    arguments = getattr(module, "ARGUMENTS", None) or importlib.import_module(f"{PLUGINS}.action.{name}").ARGUMENTS
    shared = {"partial", "timeout"}
    documented = {key: spec for key, spec in role_readmes.get_module_options(name).items() if key not in shared}
    assert extract_signature(documented) == extract_signature(
        {key: arguments[key] for key in arguments.keys() - shared if key[0] != "_"}
    )
    assert load_yaml(module.RETURN)
    for task in load_yaml(module.EXAMPLES):
        assert set(task[f"groundcrew.openshift.{name}"] or {}) <= {*arguments, "timeout"}


@pytest.mark.parametrize(
    "converge", sorted(CHECKOUT.glob("extensions/molecule/*/converge.yml")), ids=lambda path: path.parent.name
)
def test_role_example_matches_molecule_playbook(converge):
    specs = load_yaml(CHECKOUT / "roles" / converge.parent.name / "meta/argument_specs.yml")
    (play,) = load_yaml(converge)
    play.pop("vars_files", None)
    assert load_yaml(specs["argument_specs"]["main"]["examples"]) == [play]


def test_role_variables_are_documented():
    roles = CHECKOUT / "roles"
    defaults = {name for path in roles.glob("*/defaults/main.yml") for name in load_yaml(path)}
    specs = (load_yaml(path)["argument_specs"]["main"]["options"] for path in roles.glob("*/meta/argument_specs.yml"))
    assert defaults == {name for options in specs for name in options}
    manual = "".join(path.read_text() for path in (CHECKOUT / "docs").glob("*.md"))
    assert [name for name in defaults if f"`{name}`" not in manual and name.startswith(("preflight", "undo"))] == []


@pytest.mark.parametrize("role", sorted((CHECKOUT / "roles").iterdir()), ids=lambda path: path.name)
def test_role_readme_is_up_to_date(role):
    assert (role / "README.md").read_text() == role_readmes.render(role), "Run make docs."


@pytest.mark.parametrize("name", MODULES)
def test_module_has_licence_author_and_version(name):
    text = (CHECKOUT / f"plugins/modules/{name}.py").read_text()
    assert text.startswith("#!/usr/bin/python\n# GNU General Public License v3.0+")
    documented = load_yaml(importlib.import_module(f"{PLUGINS}.modules.{name}").DOCUMENTATION)
    assert documented["author"] == "The groundcrew maintainers (!UNKNOWN)"
    assert documented["version_added"] in {*load_yaml(CHECKOUT / "changelogs/changelog.yaml")["releases"], VERSION}
