"""Guessing what each column is for, from its name and its values."""

from itertools import combinations

from .samples import Column, Sample, says

_ID = "id|uid|uuid|key|no|number|code|hhid|userid"
_EVENT = "event|order|transaction|purchase|session"
_ARM = "arm|treat|treated|treatment|variant|assigned|assignment|condition"
_BEFORE = "before|baseline|base|pre|prior|previous"
_AFTER = "after|post|endline|follow_?up|outcome|change|gain|diff|since|minus"
_TRAIT = "age|sex|gender|female|male|birth|country|region|district|city|language|caste|religion|signup|joined"
_GROUP = "cluster|village|school|class|classroom|community|clinic|team|store"
MOST_ARMS = 10


def tie_ends(edges: Sample) -> tuple[Column, Column]:
    """The two columns that share the most values, which are the first two unless others plainly do."""
    pairs = list(combinations(edges.columns[:6], 2))
    best = max(pairs, key=lambda pair: pair[0].overlap(pair[1].values) * len(pair[0].values & pair[1].values))
    return best if best[0].overlap(best[1].values) > 0.3 else pairs[0]


def unit_id(sample: Sample, known: frozenset[str], names: list[str], *, unique: bool) -> Column:
    """The column most like the ids that the other files have, by their `known` values and their `names`."""

    def likeness(column: Column) -> tuple[bool, float]:
        named = (column.name in names) + says(column.name, _ID) / 2 - says(column.name, _EVENT)
        return column.unique or not unique, (column.overlap(known) if known else 0) + named / 2

    return max(sample.columns, key=likeness)


def arm(sample: Sample) -> Column | None:
    return next(filter(is_arm, sample.columns), None)


def is_arm(column: Column) -> bool:
    has_control = any(value.casefold() in ("control", "placebo") for value in column.values)
    named = says(column.name, _ARM) and not says(column.name, _BEFORE)
    return 2 <= len(column.values) <= MOST_ARMS and (named or has_control)


def randomised_groups(units: Sample, arms: Column) -> Column | None:
    """The coarsest grouping whose groups each lie in one arm. Missing it would make the intervals too narrow."""
    fewest, most = 2 * len(arms.values), len(arms.codes) / 2
    found = [column for column in units.columns if fewest <= len(column.values) <= most and column.decides(arms)]
    return min(found, key=lambda column: (not says(column.name, _GROUP), len(column.values)), default=None)


def is_group(column: Column) -> bool:
    return says(column.name, _GROUP) and not column.unique


def is_earlier(column: Column) -> bool:
    """Whether the name shows that treatment cannot have moved the column. No value could show that."""
    return says(column.name, f"{_BEFORE}|{_TRAIT}") and not says(column.name, _AFTER) and not is_arm(column)


def is_measure(column: Column) -> bool:
    numeric = column.kind in ("number", "unclear")
    return numeric and not (says(column.name, _ID) or is_arm(column) or is_group(column) or is_earlier(column))


def event_time(outcomes: Sample, ids: Column) -> Column | None:
    """The column of times, if the rows are events: a unit has several, or the file's name says so."""
    if ids.unique and not says(outcomes.path.parent.name + " " + outcomes.path.name, "events?"):
        return None
    named = [column for column in outcomes.of_kind("number") if says(column.name, "time|timestamp|ts|date|at")]
    return max(outcomes.of_kind("time") or named, key=lambda column: len(column.values), default=None)


def event_key(outcomes: Sample, ids: Column) -> Column | None:
    keys = [column for column in outcomes.columns if says(column.name, _EVENT) and says(column.name, _ID)]
    # A few rows may be sent twice, but an order with many lines is not one event.
    return next((key for key in keys if key is not ids and len(key.values) > 0.95 * len(key.codes)), None)
