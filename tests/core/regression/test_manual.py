import doctest
from pathlib import Path

import numpy as np
import pytest

PAGE = Path(__file__).resolve().parents[3] / "docs" / "regression.md"


def run_examples():
    examples = doctest.DocTestParser().get_doctest(PAGE.read_text(encoding="utf-8"), {}, PAGE.name, str(PAGE), 0)
    results = doctest.DocTestRunner().run(examples, clear_globs=False)
    return results, examples.globs


def test_the_examples_print_what_the_page_says():
    results, _ = run_examples()
    assert results.attempted
    assert not results.failed


@pytest.mark.slow
def test_eight_classrooms_mislead_pooled_errors_only():
    page = run_examples()[1]
    p_values = np.array([page["p_values"](page["classrooms"](seed)) for seed in range(500, 5_500)])
    pooled, default, bootstrap = (p_values <= 0.05).mean(axis=0)
    assert pooled > 0.5
    assert max(default, bootstrap) <= 0.07
