"""Names that look like markup, SQL or formulas stay text, from the user's files to the reports and back."""

import json
from html.parser import HTMLParser

import numpy as np

from trials import Trial, read_csv, write_csv

MARK = """<u x="1">O'Neil & {{ 7*191 }}; -- [/b] 50%\\"""
IDS = ["=1+1", "'=1+1", "+44 20", "@ann", "-x", "a,b", "../up", MARK, *(f"h{i}" for i in range(136))]
ARM, METRIC, COVARIATE, LAYER, SEGMENT, POLICY = (f"={kind} </svg>{MARK}" for kind in "amclsp")
FILE = "<u x>O'Neil & 50%.csv"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.names, self.text = set(), ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.names |= {tag, *(f"{tag} {name}" for name, _ in attrs)}

    def handle_data(self, data):
        self.text += data


def test_users_text_stays_text(tmp_path):
    folder, quoted = tmp_path / "Ann's [1] arm=50%", json.dumps
    units = [(unit, f"@v{i // 6}", SEGMENT if i % 2 else "b") for i, unit in enumerate(IDS)]
    ring = [(unit, IDS[i - i % 6 + (i + 1) % 6], LAYER) for i, unit in enumerate(IDS)]
    across = [(IDS[i], IDS[(i + 7) % 144], "other") for i in range(0, 144, 3)]
    write_csv(folder / f"units {FILE}", ["id", "village", COVARIATE], units)
    write_csv(folder / f"ties {FILE}", ["a", "b", "kind"], ring + across)
    trial = Trial(folder)
    trial.spec.write_text(f"""
        name = "trial"
        network = {{ edges = {quoted(f"ties {FILE}")}, source = "a", target = "b", layer = "kind" }}
        units = {{ table = {quoted(f"units {FILE}")}, id = "id", covariates = [{quoted(COVARIATE)}] }}
        design = {{ spillover = 1.5, clusters = "village", seed = 3, arms = {{ control = 0.5, {quoted(ARM)} = 0.5 }} }}
        outcomes = {{ table = {quoted(FILE)}, id = "id" }}
        metrics.{quoted(METRIC)}.column = {quoted(METRIC)}
        policies.{quoted(POLICY)} = {{ covariate = {quoted(COVARIATE)}, equals = {quoted(SEGMENT)} }}

        [analysis]
        layers = [{quoted(LAYER)}, "other"]
        segments = [{quoted(COVARIATE)}]
        unit_effects = true
        redraws = 19
    """)
    trial.do("assign", "--out", tmp_path / "arms.csv")
    exported, noise = read_csv(tmp_path / "arms.csv"), np.random.default_rng(0).normal(10, 1, len(IDS))
    outcomes = [(row["unit_id"], y + 3 * (row["arm"] != "control")) for row, y in zip(exported, noise, strict=True)]
    write_csv(folder / FILE, ["id", METRIC], outcomes)
    run = trial.do("run")
    assert [account["used"] for account in run["accounts"] if account["role"] == "outcomes"] == [len(IDS)]

    sheets = [exported, *map(read_csv, trial.home.rglob("*.csv"))]
    assert len(sheets) >= 2
    for rows in sheets:
        assert {row["unit_id"] for row in rows} == {row["unit_id"] for row in exported}
        cells = [cell for row in rows for item in row.items() if item[0] != "effect" for cell in item]
        assert not any(cell.startswith(tuple("=+-@")) for cell in cells)
    pages = [Page(path) for path in trial.home.rglob("*.html")]
    assert not any({"u", "u x"} & page.names for page in pages)
    text = "".join(page.text for page in pages)
    assert [name for name in (ARM, METRIC, COVARIATE, LAYER, SEGMENT, POLICY, FILE) if name not in text] == []
    assert not any("Neil" in path.name for path in trial.home.rglob("*"))
    assert {path.name for path in tmp_path.iterdir()} == {folder.name, "arms.csv"}
