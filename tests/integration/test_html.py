"""Tests report.html in headless Chromium."""

import os
from xml.etree import ElementTree

import pytest
from playwright.sync_api import sync_playwright

from tests.lab import configs
from tests.lab.site import CHECKOUT

BROWSER = CHECKOUT / ".cache/browser"
MARKUP = "{{ 6*7 }}<img src=//198.51.100.1/x><script>document.title=1</script>]]>"
CLIPPED_STEPS = """[...document.querySelectorAll('.steps li')].filter(step =>
    step.scrollWidth > step.clientWidth || step.clientHeight > 60).map(step => step.textContent)"""
OVERFLOWING = """[...document.querySelectorAll('.box')].filter(box =>
    box.getBBox().width > box.querySelector('rect').getBBox().width).map(box => box.textContent)"""


@pytest.fixture
def page(tmp_path):
    """A browser page that records each request's URL in `requested_urls`."""
    (tmp_path / "fonts.conf").write_text(
        f"<fontconfig><dir>{BROWSER}/usr/share/fonts/truetype/dejavu</dir></fontconfig>"
    )
    libraries = ":".join(map(str, [*BROWSER.glob("usr/lib/*-linux-gnu"), *BROWSER.glob("usr/lib/*/pulseaudio")]))
    environment = {**os.environ, "LD_LIBRARY_PATH": libraries, "FONTCONFIG_FILE": str(tmp_path / "fonts.conf")}
    program = BROWSER / "usr/lib/chromium/chromium-headless-shell"
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program, env=environment).new_page()
        page.requested_urls = []
        page.on("request", lambda request: page.requested_urls.append(request.url))
        yield page


def test_report_shows_faults_and_teams_on_desktop_phone_and_print(site, page):
    site.drop_section("ignition")
    site.drop_lines(configs.HAPROXY, "192.0.2.13:6443")
    site.drop_lines(configs.ZONE, "*.apps")
    site.edit(configs.DHCPD, "default-lease-time 14400", "default-lease-time 600")
    run = site.run_preflight()
    url = (site.directory / "preflight-report/report.html").as_uri()
    page.goto(url)
    assert page.inner_text("h1") == "NOT READY"
    assert page.requested_urls == [url]
    assert set(page.locator("svg > .link.fail > title").all_text_contents()) == {
        "resolvers to *.apps",
        "api-int to 22623",
        "6443 to its nodes",
    }
    assert page.locator(".box text.fail").all_text_contents() == ["FAIL master-2"]
    assert {
        section.locator("h3").inner_text(): {title.split()[1] for title in section.locator("h4").all_inner_texts()}
        for section in page.locator(".owner").all()
    } == {
        "DNS administrators": {"dns.apps"},
        "Load balancer administrators": {"lb.listener", "lb.members"},
        "DHCP administrators": {"dhcp.lease_time"},
    }
    states = dict(text.split() for text in page.locator(".steps li").all_inner_texts())
    assert states == run.steps
    assert states["ignition"] == "broken"
    assert page.locator(".steps").bounding_box()["y"] < page.locator("svg").bounding_box()["y"]
    assert run.report["made_at"][:10] in page.inner_text("header")

    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate(CLIPPED_STEPS) == []
    first = page.locator(".to-do li").first
    assert "*.apps" in first.inner_text()
    assert first.bounding_box()["y"] < 400
    assert page.locator(f"article[id='{first.locator('a').get_attribute('href')[1:]}']").count() == 1

    page.emulate_media(media="print", forced_colors="active")
    page.set_viewport_size({"width": 700, "height": 1000})
    dashes = "link => getComputedStyle(link).strokeDasharray"
    assert page.eval_on_selector(".link.fail > path", dashes) != page.eval_on_selector(".link.pass > path", dashes)
    assert page.locator(".link.fail").count() == page.locator(".link.fail .mark").count()
    assert page.evaluate("document.documentElement.scrollWidth") <= 700
    assert page.evaluate(OVERFLOWING) == []
    border = "step => getComputedStyle(step).borderTopStyle + getComputedStyle(step).borderTopWidth"
    assert len(set(page.eval_on_selector_all(".steps li", f"steps => steps.map({border})"))) == len({*states.values()})
    assert page.evaluate(CLIPPED_STEPS) == []
    assert page.pdf().startswith(b"%PDF")


def test_markup_in_input_is_escaped(site, page):
    site.install_config |= {MARKUP: 1, "metadata": {"name": MARKUP}}
    run = site.run_preflight(only="config")
    page.goto((site.directory / "preflight-report/report.html").as_uri())
    cases = ElementTree.parse(site.directory / "preflight-report/junit.xml").getroot()
    assert [finding["observed"] for finding in run.get_findings("config.unknown_key")] == [MARKUP]
    for text in (page.inner_text("body"), "".join(cases.itertext()), " ".join(run.output.split())):
        assert MARKUP in text
    assert page.locator("img, script").count() == 0
    assert len(page.requested_urls) == 1
