"""The reports in a real browser."""

import base64
import os
import re
import shutil

import pytest
from making import changed, edited
from playwright.sync_api import sync_playwright

from neurocause import estimate_networks, evaluate, predict, train

HOSTILE = "<img src=x onerror=alert(1)> $\\frac$"
OPENED = 'document.querySelectorAll("details").forEach(each => each.open = true); document.body.innerText'
NAME = "Plantedname"


@pytest.fixture(scope="module")
def reports(simulated, quick, tmp_path_factory):
    """With markup in the ids, notes, sites and classes, and a name planted in the ids, notes and a rare category."""
    folder, settings = tmp_path_factory.mktemp("reports"), changed(quick, explain=True, cognitive_tests="compare")

    def hostile(rows):
        rows.loc[0, "diagnosis"], rows.loc[4, "sex"], rows.loc[5, "t1w"] = None, NAME, rows["t1w"][2]
        return rows.assign(
            participant_id=NAME + rows["participant_id"] + HOSTILE,
            notes=[f"Lives with {NAME}{row}. {HOSTILE}" for row in rows.index],
            site=HOSTILE,
            diagnosis=rows["diagnosis"].replace("AD", HOSTILE),
        )

    table = edited(simulated, folder, hostile)
    table.with_suffix(".json").write_text('{"t1w": {"Preprocessed": true}}')
    shutil.copy(simulated.with_name("participants_regions.tsv"), folder)
    result = evaluate(table, folder / "evaluate", models="hgnn,mediad,clinical", settings=settings)
    estimate_networks(table, folder / "connectivity", settings=quick)
    train(table, folder / "model", model="mediad", evaluation=folder / "evaluate", settings=settings)
    predict(
        folder / "model",
        edited(table, folder / "one", lambda rows: rows[2:3]),
        folder / "predict",
        explain=True,
        settings=quick,
    )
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
@pytest.mark.parametrize(
    ("pattern", "figures"),
    [("evaluate/report.html", 24), ("evaluate/private.html", 0), ("connectivity/*.html", 2), ("predict/*/*.html", 3)],
)
def test_a_page_works_offline_and_users_text_stays_text(browser, reports, pattern, figures, width):
    [path] = reports[0].glob(pattern)
    page, requests = opened(browser, path, width)
    assert len(requests) == 1
    drawn = page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")
    assert len(drawn) >= figures and all(drawn)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert HOSTILE in page.text_content("body")
    words = page.evaluate(OPENED)
    assert not re.findall(r"\de-\d|-0\.0+\b(?!\.)|\bnan\b|\bprobe|\bt1w[,+]|\+record", words)


def test_only_the_private_files_name_anyone(reports):
    files = [path for name in ("evaluate", "model") for path in (reports[0] / name).rglob("*.*")]
    naming = {path.name for path in files if NAME.lower().encode() in path.read_bytes().lower()}
    assert naming == {"private.html", "predictions.tsv", "excluded.tsv"}


def test_every_figure_is_also_a_file(browser, reports):
    page, _ = opened(browser, reports[0] / "evaluate" / "report.html", 1280)
    shown = {
        base64.b64decode(uri.partition(",")[2])
        for uri in page.evaluate("[...document.images].map(i => i.src)")
        if "svg" in uri[:20]
    }
    assert shown == {path.read_bytes() for path in (reports[0] / "evaluate" / "figures").iterdir()}


def test_a_persons_page_prints_on_one_sheet(browser, reports):
    page, _ = opened(browser, next(reports[0].glob("predict/*/*.html")), 1280)
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) == 1


def test_warnings_come_first_and_the_methods_say_what_ran(browser, reports):
    page, _ = opened(browser, reports[0] / "evaluate" / "report.html", 1280)
    text, methods = page.inner_text("body"), page.inner_text("#methods")
    assert text.index("2 ids share a scan") < text.index("tangent+hgnn told")
    assert all(part in methods for part in ("23 participants", "3-fold", "was tangent+hgnn", "paired test"))
    assert "shuffles" not in methods and "external" not in methods


def test_the_report_states_the_primary_result_and_the_exclusions(browser, reports):
    folder, result = reports
    page, _ = opened(browser, folder / "evaluate" / "report.html", 1280)
    headline = page.inner_text(".answer")
    assert "tangent+hgnn told" in headline and f"AUC of {result.metric('auc')['value']:.2f}" in headline
    assert f"clinical, reached {result.metric('auc', 'clinical')['value']:.2f}" in headline
    assert "no diagnosis\t1" in page.evaluate(OPENED)


def test_the_answers_come_first_and_every_section_has_content(browser, reports):
    page, _ = opened(browser, reports[0] / "evaluate" / "report.html", 1280)
    answers = page.locator(".answer")
    assert answers.count() == 4 and all(each.locator("img").count() == 1 for each in answers.all())
    first, last = answers.first.bounding_box(), answers.last.bounding_box()
    assert last["y"] + last["height"] - first["y"] < 700
    targets = page.evaluate("[...document.links].map(link => link.hash)")
    assert len(targets) == 11 and all(page.locator(target).count() == 1 for target in targets)
    assert not page.locator("h2 + h2, h3 + h2, h3 + h3").count()
    headers = page.evaluate(
        "[...document.querySelectorAll('tr:first-child')].map(r => [...r.cells].map(c => c.textContent))"
    )
    assert all(len(set(row)) == len(row) for row in headers)


def test_a_map_is_paged_through_by_keys_with_no_script(browser, reports):
    page, _ = opened(browser, reports[0] / "evaluate" / "report.html", 1280)
    caption = page.locator(".pager figcaption:visible")
    page.locator(".pager label").first.click()
    first = caption.inner_text()
    page.keyboard.press("ArrowRight")
    assert caption.count() == 1 and caption.inner_text() != first and not page.locator("script").count()
