import json

import pytest

import netexp_core as ne
from netexp_templates.pages import render_results
from report_records import experiment, record, usual


def asking_for(share, *args, **options):
    case = experiment(*args, **options)
    case.spec = case.spec.model_copy(update={"analysis": case.spec.analysis.model_copy(update={"conditions": share})})
    return case


def test_the_section_is_left_out_unless_asked_for():
    assert 'id="conditions"' not in render_results(usual("cluster"))


def test_the_section_has_counts_estimates_and_reasons():
    case = asking_for(0.75, arms={"control": 0.5, "<b>new": 0.5})
    written = record(case)
    section, page = json.loads(json.dumps(written["results"]["conditions"])), render_results(written)
    launch, direct, _ = section["contrasts"]
    assert launch["hajek"] == ne.hajek(case.assignment, case.outcomes["spend"], share=0.75).to_dict()
    assert "refused" in direct["hajek"]
    assert section["counts"][2]["never"] > 0
    assert f">{section['counts'][2]['never']:,}</td>" in page
    assert "Horvitz-Thompson" in page
    assert "smaller share" in page
    assert "<b>new" not in page


@pytest.mark.parametrize(("kind", "share"), [("no ties", 1.0), ("bernoulli", 0.0)])
def test_own_arm_alone_has_one_contrast(kind, share):
    written = record(asking_for(share, kind))
    (contrast,) = written["results"]["conditions"]["contrasts"]
    assert contrast["hajek"]["low"] < 1 < contrast["hajek"]["high"]
    assert 'id="conditions"' in render_results(written)
