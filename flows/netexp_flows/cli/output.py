"""What the commands print: plain text for people, or one JSON value."""

import json
import math
import re
import sys
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

Run = dict[str, Any]

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_FILES = {
    "assignment_file": "Assignment",
    "unit_effects_file": "Unit-level effects",
    "database": "Database",
    "design_report": "Design report",
    "index": "All experiments",
    "report": "Report",
}


def printable(text: str) -> str:
    """The text with its control characters spelled out, so that a user's data cannot drive the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def show(value: Any, lines: Sequence[str], as_json: bool) -> None:
    if as_json:
        _print_json(value)
    else:
        _print_lines(lines)


def describe_run(run: Run) -> str:
    """A run's results and notes, as the command prints them."""
    return printable("\n".join([*_results(run), *(f"Note: {note}" for note in run.get("notes", ()))]))


def show_run(run: Run, as_json: bool, *, provenance: bool = False) -> None:
    for note in run.get("notes", ()):
        print(printable(f"Note: {note}"), file=sys.stderr)
    show(run, [*_results(run), *(_provenance(run) if provenance else ())], as_json)


def show_runs(runs: list[Run], home: Path, as_json: bool) -> None:
    columns = "run_id", "experiment", "command", "status", "trigger", "started_at"
    if as_json:
        _print_json(runs)
    elif runs:
        _print_lines(table(columns, [[run[column] for column in columns] for run in runs]))
    else:
        _print_lines([f"No runs in {home}."])


def show_rows(columns: Sequence[str], rows: Sequence[Sequence[Any]], as_json: bool) -> None:
    if as_json:
        keys = [f"{name}_{seen}" if (seen := columns[:i].count(name)) else name for i, name in enumerate(columns)]
        _print_json([dict(zip(keys, row, strict=True)) for row in rows])
    else:
        _print_lines(table(columns, rows))


def _results(run: Run) -> Iterator[str]:
    yield f"{run['experiment']}: {run['command']} {run['status']} (run {run['run_id']})"
    if run["error"]:
        yield f"Error: {run['error']}"
    if design := run.get("design"):
        grouping = f"in {design['clusters']:,} clusters" if design["method"] == "cluster" else "one by one"
        how = "observed without randomisation" if design.get("observational") else f"randomised {grouping}"
        yield f"Design: {design['units']:,} units with {design['edges']:,} ties, {how}."
        if design["reason"]:
            yield design["reason"]
    if power := run.get("power"):
        yield from ["", *_power(power), ""]
    if assignment := run.get("assignment"):
        arms = ", ".join(f"{units:,} in {arm}" for arm, units in assignment["units"].items())
        yield f"{'Locked now' if assignment['new'] else 'Locked at ' + run['locked_at']}: {arms}."
        if assignment.get("waiting") or assignment.get("held_out"):
            yield f"Not enrolled: {assignment['waiting']:,} waiting, {assignment['held_out']:,} held out."
    if enrolled := run.get("enrolled"):
        yield f"Enrolled now: {enrolled['units']:,}. New in the files: {enrolled['arrivals']:,}."
    if ingested := run.get("ingested"):
        yield f"Outcome files: {', '.join(f'{len(files):,} {fate}' for fate, files in ingested.items())}."
    for account in run.get("accounts", ()):
        if reasons := [f"{rows:,} {reason}" for reason, rows in account["left_out"].items() if rows]:
            yield f"Left out of the {account['rows']:,} rows of {Path(account['path']).name}: {'; '.join(reasons)}."
    if run.get("estimates"):
        yield from ["", *_estimates(run["estimates"]), ""]
        yield from _attrition(run["results"]["arms"])
    if verdict := run.get("verdict"):
        yield from (
            f"Failed {check['name']}: {check['finding']}" for check in run["results"]["checks"] if not check["passed"]
        )
        yield f"Verdict: {verdict['decision']}. {verdict['reason']}"
    if "true_effect" in run:
        yield f"True launch effect: {run['true_effect']:.4g}, estimated as {run['estimates'][0]['value']:.4g}."
    for key, label in _FILES.items():
        if key in run and not (key == "design_report" and run[key] == run["report"]):
            yield f"{label}: {run[key]}"


def _estimates(estimates: Sequence[Run]) -> list[str]:
    rows = []
    for item in estimates:
        value, low, high = (_number(item[key], ".4g") for key in ("value", "low", "high"))
        p_value = _number(item["p_value"], ".2g")
        remark = " (bootstrap)" * ("bootstrap" in item["method"])
        if item.get("single_level", 0) > item["level"] + 1e-9:
            remark = " (interval widened for other looks or estimates; p is not)"
        rows.append([item["metric"], item["arm"], value, f"{low} to {high}", p_value, item["estimand"] + remark])
    return table(["metric", "arm", "estimate", f"{estimates[0]['level']:.0%} interval", "p", "estimand"], rows)


def _power(power: Run) -> list[str]:
    styles = {"power": ".1%", "bias": ".3g", "rmse": ".3g", "coverage": ".1%", "mde": ".3g"}
    rows = []
    for row in power["rows"]:
        figures = [
            f"{_number(row[key], style)} ({_number(row[key + '_se'], style.replace('3', '2'))})"
            for key, style in styles.items()
        ]
        rows.append([row["method"] + ", in use" * row["in_use"], f"{row['spillover']:.3g}", *figures])
    title = f"A launch effect of {power['effect']:.3g}, {power['draws']:,} draws a row (errors in brackets):"
    return [title, *table(["design", "spillover", "power", "bias", "RMSE", "coverage", "detectable"], rows)]


def _attrition(arms: Sequence[Run]) -> Iterator[str]:
    for metrics in zip(*(arm["metrics"] for arm in arms), strict=True):
        if any(metric["missing"] for metric in metrics):
            counts = [f"{m['missing']:,} of {a['units']:,} in {a['arm']}" for a, m in zip(arms, metrics, strict=True)]
            yield f"Units with no {metrics[0]['metric']}: {', '.join(counts)}."


def _provenance(run: Run) -> Iterator[str]:
    yield f"Started: {run['started_at']} (trigger: {run['trigger']})"
    labels = {"finished_at": "Finished", "flow_run_id": "Prefect flow run", "spec_path": "Spec", "seed": "Seed"}
    yield from (f"{label}: {run[key]}" for key, label in labels.items() if run.get(key) is not None)
    yield from (f"Input: {item['path']} (SHA-256 {item['sha256']})" for item in run.get("inputs", ()))
    yield f"Versions: {', '.join(f'{package} {version}' for package, version in run['versions'].items())}"


def _number(value: float | None, style: str) -> str:
    return "unbounded" if value is None else format(value, style)


def table(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[str]:
    cells = [["NULL" if value is None else str(value) for value in row] for row in [columns, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def _print_lines(lines: Sequence[str]) -> None:
    print(printable("\n".join(lines)))


def _print_json(value: Any) -> None:
    print(json.dumps(_plain(value), indent=2))


def _plain(value: Any) -> Any:
    """The value in JSON's types. A number that is not finite becomes null, and a date or the like becomes text."""
    match value:
        case dict():
            return {str(key): _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case float() | Decimal():
            return float(value) if math.isfinite(value) else None
        case None | int() | str():
            return value
    return str(value)
