import re

import pytest
from ansible_collections.groundcrew.openshift.plugins.plugin_utils._libraries import PACKAGES

from tests.unit.fake_site import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]


def list_anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), f"{path}#{anchor}"
        assert not anchor or anchor in list_anchors(target), f"{path}#{anchor}"


def test_readme_links_to_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


def test_library_versions_match_requirements_txt():
    assert list(PACKAGES.values()) == (CHECKOUT / "requirements.txt").read_text().split()
