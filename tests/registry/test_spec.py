import re
import subprocess
import sys
from pathlib import Path

import pydantic
import pytest

from input_files import write
from netexp_core import InputError
from netexp_registry.spec import SECTIONS, Spec, load_spec

REFERENCE = (Path(__file__).parents[2] / "docs" / "spec.md").read_text(encoding="utf-8")
NETWORK = 'name = "x"\n[network]\nedges = "e.csv"\n'
SMALLEST = NETWORK + "[design]\nspillover = 0.1\n"
UNITS = 'name = "x"\n[units]\ntable = "u.csv"\nid = "id"\n'
DESIGN = UNITS + "[design]\n"
OUTCOMES = '[outcomes]\ntable = "u.csv"\nid = "id"\n'


def test_the_smallest_spec(tmp_path):
    spec = load_spec(write(tmp_path, SMALLEST.encode("utf-8-sig")))
    assert spec.network.edges == tmp_path / "e.csv"
    assert (spec.design.method, spec.design.rule, spec.design.seed) == ("auto", "sqrt(K)*phi", None)
    with pytest.raises(pydantic.ValidationError, match="frozen"):
        spec.name = "y"


def test_the_reference_example_loads_and_survives_storage(tmp_path, monkeypatch):
    write(tmp_path, re.search(r"```toml\n(.*?)```", REFERENCE, re.DOTALL)[1], "spec.toml")
    monkeypatch.chdir(tmp_path)
    spec = load_spec("spec.toml")
    assert spec.outcomes.table.is_absolute()
    assert list(spec.metrics) == ["orders", "basket"]
    assert Spec.model_validate_json(spec.model_dump_json()) == spec


@pytest.mark.parametrize("section", SECTIONS)
def test_every_key_is_documented(section):
    parts = {part.partition("\n")[0]: part for part in REFERENCE.split("\n## ")}
    documented = re.findall(r"^\| `(\w+)`", parts[f"`[{section}]`"], re.MULTILINE)
    if "encoding" in SECTIONS[section].model_fields:
        documented += re.findall(r"^\| `(\w+)`", parts["Keys for any file"], re.MULTILINE)
    assert sorted(documented) == sorted(SECTIONS[section].model_fields)


def test_every_section_is_listed():
    assert {"name", *(name.partition(".")[0] for name in SECTIONS)} == set(Spec.model_fields)


def test_a_draw_made_elsewhere_needs_no_spillover(tmp_path):
    content = DESIGN + 'assigned = "arm"\ncontrol = 0\n[network]\nedges = "e.csv"\n'
    design = load_spec(write(tmp_path, content)).design
    assert (design.spillover, design.control, design.columns) == (None, "0", {"assigned": "arm"})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SMALLEST + "spilover = 1", "in `design`, unknown key 'spilover'. Did you mean 'spillover'?"),
        (SMALLEST + "[outcome]", "Did you mean 'outcomes'?"),
        (NETWORK + "spillover = 1", "It belongs under [design]."),
        (NETWORK, "`design.spillover` is missing"),
        ('name = "x"', "there are no units"),
        ('name = "x"\nunits = "u.csv"', "`units` should be a section"),
        ("name = x", "not valid TOML"),
        (SMALLEST.encode("utf-16"), "Save it as UTF-8"),
        *((SMALLEST.replace('"x"', f"'{name}'"), "cannot be a file name") for name in ("../x", "a\\b", ".x", "nul")),
        *((DESIGN + f"spillover = {value}", "give a number") for value in ("-1", "nan", "true", "'big'", "[1]")),
        (DESIGN + "spillover = [2, 1]", "runs backwards"),
        (DESIGN + "outcome_sd = 0", "`design.outcome_sd` should be greater than 0, not 0."),
        (DESIGN + "method = 'clusters'", "should be 'auto', 'bernoulli', 'cluster'"),
        (DESIGN + "method = 'cluster'", "needs [network] or `design.clusters`"),
        (DESIGN + "arms = { a = 0.5, b = 0.6 }", "add up to 1"),
        (DESIGN + "control = 'old'", "no arm has that name"),
        (DESIGN + "probability = 'p'", "Add `assigned`"),
        (DESIGN + "assigned = 'arm'\narms = { a = 0.5, b = 0.5 }", "Remove one"),
        (DESIGN + "assigned = 'arm'\nmethod = 'cluster'", "clusters that were randomised"),
        (DESIGN + "assigned = 'arm'\nmethod = 'bernoulli'\nclusters = 'c'", "Remove one"),
        (SMALLEST + "clusters = 'village'", "Add [units]"),
        (NETWORK + "source = 'a'", "both `source` and `target`"),
        (NETWORK + "source = 'a'\ntarget = 'A'", "named twice"),
        (UNITS + "covariates = 'age'", "should be a list, such as ['age']"),
        (UNITS + "categorical = ['zip']", "List it in both"),
        (UNITS + "encoding = 'klingon'", "not an encoding"),
        (UNITS + "covariates = ['arm']\n[design]\nassigned = 'arm'", "named twice"),
        (UNITS + "covariates = ['y']\n" + OUTCOMES + "[metrics.y]\ncolumn = 'y'", "named twice"),
        (UNITS + OUTCOMES, "needs a metric"),
        (UNITS + OUTCOMES + "[metrics.y]", "in `metrics.y`, `column` is missing"),
        (UNITS + OUTCOMES + "[metrics.y]\ncolumn = 'Unit_ID'", "holds the ids"),
        (UNITS + OUTCOMES + "key = 'event'", "Add `time`"),
        (UNITS + "[schedule]\ncron = '0 25 * * *'", "not a schedule"),
        (UNITS + "[schedule]\ncron = '0 6 * * *'\ntimezone = 'Europe/Pariss'", "Did you mean 'Europe/Paris'?"),
    ],
    ids=lambda value: ascii(value)[-30:],
)
def test_refusals(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"spec\.toml: .*{re.escape(message)}"):
        load_spec(write(tmp_path, content, "spec.toml"))


def test_a_missing_spec(tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        load_spec(tmp_path / "absent.toml")


def test_reading_a_spec_loads_no_heavy_library():
    script = "import sys, netexp_registry.spec; print(*{'duckdb', 'scipy', 'numba', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
