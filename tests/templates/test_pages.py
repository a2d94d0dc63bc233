"""Both pages, as headless Chromium shows them."""

import re
from copy import deepcopy
from functools import cache

import pytest

from netexp_templates.pages import render_design, render_results
from report_records import experiment, record

PHONE, LAPTOP = {"width": 360, "height": 740}, {"width": 1280, "height": 720}
PAGES = pytest.mark.parametrize("render", [render_design, render_results])
MARKUP = '$5 <b>off</b> & "more" $x^2$ </svg></title><script>{{ 7 * 7 }}'
LONG = "net_revenue_" * 20


@cache
def usual(kind):
    return record(experiment(kind))


@cache
def awkward():
    """Every name that a user supplies is markup, very long or not Latin, and one metric is refused."""
    arms = {"control": 0.4, MARKUP: 0.3, "عرض خاص": 0.3}
    case = experiment(arms=arms, metrics=(LONG, "доход 収益", MARKUP), covariate=MARKUP, scale=3e-9)
    case.outcomes[MARKUP][:] = 1.0
    result = record(case) | {"experiment": MARKUP, "notes": [MARKUP]}
    result["design"]["cluster_column"] = MARKUP
    result["accounts"][0] |= {"path": MARKUP + LONG, "left_out": {MARKUP: 450}}
    result["provenance"]["inputs"][0]["path"] = MARKUP + LONG
    return result


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page()


@pytest.fixture
def show(tab, tmp_path):
    """Open a page from a file, and check that it asks for nothing else and reports no error."""
    requests, messages = [], []
    listeners = {
        "request": lambda request: requests.append(request.url),
        "console": lambda message: messages.append(message.text),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    path = tmp_path / "report.html"

    def open_page(html, viewport=LAPTOP):
        path.write_text(html, encoding="utf-8")
        tab.set_viewport_size(viewport)
        tab.goto(path.as_uri())
        return tab

    yield open_page
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert set(requests) == {path.as_uri()}
    assert messages == []


def fits_width(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def bottom(locator):
    box = locator.bounding_box()
    return box["y"] + box["height"]


@PAGES
@pytest.mark.parametrize("kind", ["cluster", "bernoulli", "elsewhere", "no ties"])
def test_every_kind_of_experiment_reads_on_a_phone(show, render, kind):
    page = show(render(usual(kind)), PHONE)
    assert fits_width(page)
    assert not re.search(r"\b(nan|inf|null|True|False)\b", page.inner_text("body"))
    assert page.locator("#worst-case").count() == (kind in ("cluster", "bernoulli"))


@PAGES
@pytest.mark.parametrize("viewport", [PHONE, LAPTOP])
def test_the_answer_and_its_chart_are_on_the_first_screen(show, render, viewport):
    page = show(render(usual("cluster")), viewport)
    assert bottom(page.locator(".ticks").first) <= viewport["height"]


@pytest.mark.parametrize(
    ("low", "high", "heading", "interval"),
    [
        (1.0, 1.46, "Launching treatment would raise spend by about 1.2 per unit", "+1.00 to +1.46"),
        (-1.46, -1.0, "Launching treatment would lower spend by about 1.2 per unit", "-1.46 to -1.00"),
        (-0.2, 0.6, "No clear effect of launching treatment on spend", "-0.20 to +0.60"),
    ],
)
def test_headline_says_what_the_interval_says(show, low, high, heading, interval):
    shown = deepcopy(usual("cluster"))
    shown["results"]["headline"]["effects"][0] |= {"value": (low + high) / 2, "low": low, "high": high}
    page = show(render_results(shown))
    assert page.inner_text("h1") == heading
    assert f"95% interval from {interval}" in page.inner_text(".lead").replace("\N{MINUS SIGN}", "-")


def test_arms_coded_as_numbers_read_as_arms(show):
    assert "If everyone got arm 1 instead of arm 0," in show(render_results(usual("elsewhere"))).inner_text(".lead")


def test_design_page_says_when_other_clusters_than_the_rules_are_used(show):
    shown = usual("cluster")
    assert "in use" not in render_design(shown)
    page = show(render_design(shown | {"design": shown["design"] | {"clusters": 31}}))
    assert "the 120 clusters with the least worst-case error. The 31 in use" in page.inner_text("#worst-case")


@pytest.mark.parametrize(("lean", "expected"), [(0.0, "±0.1"), (0.15, "+0.05 to +0.25")])
def test_allowance_for_bias_is_shown_on_the_side_that_it_lies(show, lean, expected):
    shown = deepcopy(usual("cluster"))
    shown["results"]["estimates"][0] |= {"low": 1.5, "high": 2.1, "bias": 0.1, "lean": lean}
    assert show(render_results(shown)).locator("[data-label='Bias allowed']").first.inner_text() == expected


def test_marks_stand_where_the_axis_labels_say(show):
    shown = usual("cluster")
    effect, page = shown["results"]["estimates"][0], show(render_results(shown))

    def centre(locator):
        box = locator.bounding_box()
        return box["x"] + box["width"] / 2

    ticks = page.locator("#headline .ticks text")
    zero, end = centre(ticks.first), centre(ticks.last)
    pixels = (end - zero) / float(ticks.last.text_content())
    length = page.locator("#headline .interval").evaluate("line => line.getBBox().width")
    assert centre(page.locator("#headline circle")) == pytest.approx(zero + pixels * effect["value"], abs=1)
    assert length == pytest.approx(pixels * (effect["high"] - effect["low"]), abs=1)


def test_design_page_gives_the_reason_both_statistics_and_the_assumption(show):
    shown = usual("cluster")
    page = show(render_design(shown))
    assert page.inner_text("h1") == "Randomise in 120 clusters"
    assert shown["design"]["reason"] in page.inner_text("#decision")
    for row, statistic in zip(page.locator("#rule tbody tr").all(), shown["design"]["rule"]["statistics"], strict=True):
        name, value, threshold, _ = row.locator("th, td").all_inner_texts()
        assert name.startswith(statistic["name"])
        assert [float(value), float(threshold)] == pytest.approx([statistic["value"], statistic["threshold"]], rel=5e-3)
    assert "Spillover is proportional" in page.inner_text("#rule")


def test_input_rows_and_provenance_are_shown(show):
    page = show(render_results(usual("cluster")))
    assert page.locator("#inputs tbody tr").first.locator("td").all_inner_texts() == [
        "14,450",
        "12,000",
        "2,000",
        "450",
    ]
    assert "412 left out: ties a unit to itself" in page.inner_text("#inputs")
    assert "2026-03-04 06:00 UTC" in page.inner_text("#provenance")
    assert "0123456789abcdef" * 4 in page.inner_text("#provenance")


@PAGES
@pytest.mark.parametrize("viewport", [PHONE, LAPTOP])
def test_users_text_stays_text(show, render, viewport):
    page = show(render(awkward()), viewport)
    assert page.title().startswith(MARKUP)
    assert page.locator("script").count() == page.locator("b", has_text=re.compile("^off$")).count() == 0
    assert all(name in page.inner_text("main") for name in (MARKUP, LONG, "доход 収益", "عرض خاص"))
    assert "&lt;" not in page.inner_text("body")
    assert fits_width(page)


def test_a_refused_metric_is_shown_with_its_reason(show):
    reason = awkward()["results"]["effects"][2]["comparisons"][0]["launch"]["refused"]
    assert reason in show(render_results(awkward())).locator(".refused").first.inner_text()


@PAGES
def test_pages_print_on_a_few_sheets(show, render):
    pdf = show(render(usual("cluster"))).pdf(format="A4")
    assert 2 <= len(re.findall(rb"/Type /Page\b", pdf)) <= 8


@PAGES
def test_page_stays_small_with_any_number_of_files(render):
    shown = usual("cluster")
    provenance = shown["provenance"] | {"inputs": shown["provenance"]["inputs"] * 20_000}
    html = render(
        shown | {"accounts": shown["accounts"] * 10_000, "notes": ["A note."] * 500, "provenance": provenance}
    )
    assert len(html.encode()) < 2_000_000
    assert html.count("19,800 more files") == 2
