"""The reports in a real browser."""

import os
import shutil

import pytest
from making import edited
from playwright.sync_api import sync_playwright

from neurocause import estimate_networks, evaluate

HOSTILE = "<img src=x onerror=alert(1)> $\\frac$"


@pytest.fixture(scope="module")
def reports(simulated, quick, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")

    def hostile(rows):
        rows.loc[0, "diagnosis"] = None
        return rows.assign(site=HOSTILE, diagnosis=rows["diagnosis"].replace("AD", HOSTILE))

    table = edited(simulated, folder, hostile)
    table.with_suffix(".json").write_text('{"t1w": {"Role": "ignore"}}')
    result = evaluate(table, folder / "evaluate", models="hgnn,clinical", settings=quick)
    estimate_networks(table, folder / "connectivity", settings=quick)
    return folder, result


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("needs chromium on PATH, or its path in CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


def opened(browser, path, width):
    page, requests = browser.new_context(offline=True, viewport={"width": width, "height": 800}).new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    return page, [url for url in requests if not url.startswith("data:")]


@pytest.mark.parametrize("width", [390, 1280])
@pytest.mark.parametrize(("command", "figures"), [("evaluate", 7), ("connectivity", 2)])
def test_a_report_works_offline_and_users_text_stays_text(browser, reports, command, figures, width):
    path = reports[0] / command / "report.html"
    page, requests = opened(browser, path, width)
    assert requests == [path.as_uri()]
    drawn = page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")
    assert len(drawn) >= figures and all(drawn)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert HOSTILE in page.inner_text("body") and "sim0-" not in path.read_text()


def test_the_report_states_the_primary_result_and_the_exclusions(browser, reports):
    folder, result = reports
    page, _ = opened(browser, folder / "evaluate" / "report.html", 1280)
    headline = page.inner_text(".headline")
    assert "braingan+hgnn told" in headline and f"AUC of {result.metric('auc')['value']:.2f}" in headline
    assert f"clinical, reached {result.metric('auc', 'clinical')['value']:.2f}" in headline
    assert "no diagnosis\t1" in page.inner_text("body")
