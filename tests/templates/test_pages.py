"""Both pages, as headless Chromium shows them."""

import re
from copy import deepcopy
from functools import cache

import pytest

from netexp_templates.pages import render_design, render_results
from report_records import experiment, record, usual

PHONE, LAPTOP = {"width": 360, "height": 740}, {"width": 1280, "height": 720}
PAGES = pytest.mark.parametrize("render", [render_design, render_results])
MARKUP = '$5 <b>off</b> & "more" $x^2$ </svg></title><script>{{ 7 * 7 }}'
LONG = "net_revenue_" * 20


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
        (-1.46, -1.0, "Launching treatment would lower spend by about 1.2 per unit, which is worse", "-1.46 to -1.00"),
        (-0.2, 0.6, "No clear effect of launching treatment on spend", "-0.20 to +0.60"),
    ],
)
def test_headline_says_what_the_interval_says(show, low, high, heading, interval):
    shown = deepcopy(usual("cluster"))
    shown["results"]["headline"]["effects"][0] |= {"value": (low + high) / 2, "low": low, "high": high}
    page = show(render_results(shown))
    assert page.inner_text("#headline h2") == heading
    assert f"95% interval from {interval}" in page.inner_text(".lead").replace("\N{MINUS SIGN}", "-")


@pytest.mark.parametrize(
    ("decision", "changes", "guardrail", "heading"),
    [
        ("invalid", {}, "held", "The estimate for spend, only for finding the cause"),
        ("wait", {}, "unsettled", "So far, launching treatment would raise spend by about 2.0 per unit, but a guard"),
        ("do not launch", {}, "harmed", "by about 2.0 per unit, but a guardrail is harmed"),
        ("do not launch", {"better": "lower", "ratio": True}, "held", "raise spend by about 2.0, which is worse"),
    ],
)
def test_the_first_screen_agrees_with_the_verdict(show, decision, changes, guardrail, heading):
    shown = deepcopy(usual("cluster"))
    results, departure = shown["results"], "The analysis departs from the locked plan: it does."
    results["verdict"] |= {"decision": decision, "arm": None}
    results["headline"] |= changes
    results["headline"]["effects"][0] |= {"value": 2.0, "low": 1.7, "high": 2.3}
    results["guardrails"] = [{"arm": "treatment", "status": guardrail}]
    page = show(render_results(shown | {"notes": [departure], "departures": [departure]}), PHONE)
    assert page.inner_text("h1").lower().startswith(decision)
    assert heading in page.inner_text("#headline h2")
    assert ("lift" in page.inner_text("#headline")) == (decision != "invalid")
    assert page.inner_text("main").count(departure) == page.inner_text("#verdict").count(departure) == 1
    assert bottom(page.locator("#headline .ticks")) <= PHONE["height"]


@pytest.mark.parametrize(
    ("render", "order"),
    [
        (render_results, "verdict headline effects spillover design arms method checks cross-checks inputs provenance"),
        (render_design, "decision rule frontier cluster-sizes picture balance detectable plan inputs provenance"),
    ],
)
def test_sections_come_in_order_and_the_contents_lead_to_them(show, render, order):
    page = show(render(usual("cluster")))
    found = page.locator("main > section").evaluate_all("all => all.map(section => section.id)")
    assert found == [name for name in order.split() if name in found]
    assert {*order.split()} - {*found} <= {"balance"}
    assert set(page.locator("nav a").evaluate_all("all => all.map(link => link.hash.slice(1))")) <= set(found)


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


def test_page_stays_small_with_fifty_arms_and_many_metrics_segments_and_looks():
    shown = deepcopy(usual("cluster"))
    results, arms = shown["results"], [f"{i} {'&' * 100}" for i in range(49)]
    effect = results["headline"]["effects"][0]

    def for_each_arm(item):
        return [item | {"arm": arm} for arm in arms]

    entry = {"metric": LONG, "comparisons": for_each_arm(results["effects"][0]["comparisons"][0])}
    segments = [effect | {"segment": LONG, "units": 10}] * 51
    times = [f"2026-03-01T00:{minute:02}:00+00:00" for minute in range(60)]
    results["headline"]["effects"] = for_each_arm(effect)
    results["verdict"]["arm"] = arms[-1]
    results |= {
        "sections": [*results["sections"], "guardrails", "trend", "segments"],
        "effects": [entry] * 200,
        "estimates": results["estimates"] * 5000,
        "arms": for_each_arm(results["arms"][0] | {"metrics": results["arms"][0]["metrics"] * 100}),
        "spillover": for_each_arm(results["spillover"][0]),
        "guardrails": for_each_arm(entry | {"status": "held", "better": "lower", "margin": 1, "effect": effect}) * 50,
        "trend": [point for time in times for point in for_each_arm(effect | {"as_of": time})],
        "segments": {"metric": LONG, "groupings": for_each_arm({"covariate": LONG, "segments": segments}) * 20},
    }
    html = render_results(shown)
    assert len(html.encode()) < 2_000_000
    assert "more metrics not shown" in html
    assert html.split('id="trend"')[1].split("<bdi>")[2].startswith("arm 48 ")
