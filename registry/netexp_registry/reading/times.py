"""Reading columns of dates and times, however they are written, as SQL for a TIMESTAMP in UTC."""

from ..duck import literal
from .numbers import ABSENT, NUMERIC
from .table import Table, trimmed

_LOCAL = {"date", "timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns"}
_ZONED = "timestamp with time zone"
_PLAIN = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d+)?)?"
_WITH_ZONE = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d(:\d\d)?)"
_CLOCK = (
    r"(?:t|,? +(?:at )?)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? *(?:([ap])\.?m\.?)?"
    r" *(z|utc|gmt)? *(?:([-+])(\d\d?):?(\d\d)?)?$"
)
_PARTS = ["hour", "minute", "second", "half", "utc", "sign", "hours", "minutes"]
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_ORDERS = {"dmy": "%d %m %y", "mdy": "%m %d %y", "ymd": "%y %m %d"}
_EARLIEST, _LATEST = 631_152_000, 4_102_444_800  # 1990 and 2100: no number is in this span in two units
_SERIALS = "32874 AND 73051"  # the same span, as spreadsheets count days


def holds_times(table: Table, column: int) -> bool:
    """Whether a column is plainly one of dates, going by its first values. Numbers and versions like 1.2.10 are not."""
    kind = table.type_of(column)
    if kind != "varchar":
        return kind in (*_LOCAL, _ZONED)
    first = f"(SELECT {_text(column)} AS value FROM cells WHERE value NOT IN ({ABSENT}) LIMIT 1000)"
    dated = " OR ".join(f"{_day('value', order)} IS NOT NULL" for order in _ORDERS)
    telling = r"regexp_matches(value, '\d{4}|/|[a-z]')"
    return bool(table.summarise(f"2 * count(*) FILTER (({dated}) AND {telling}) > count(*)", first)[0])


def time_expression(table: Table, column: int, timezone: str = "UTC") -> str:
    """SQL over `cells` that is null where the time is missing. `timezone` is that of the times which carry none."""
    cell, kind = f"c{column}", table.type_of(column)
    if kind == _ZONED:
        return _in_utc(cell)
    if kind in _LOCAL:
        return _localised(f"{cell}::TIMESTAMP", timezone)
    if kind in NUMERIC:
        expression, present = _from_number(f"{cell}::DOUBLE", timezone), f"NOT isnan({cell}::DOUBLE)"
    else:
        expression, present = _from_text(table, column, timezone), f"{_text(column)} NOT IN ({ABSENT})"
    unread = f"CASE WHEN {expression} IS NULL THEN {present} END"
    if (row := table.first_row(unread)) is not None:
        order = table.request.options.date_order
        problem = f", which is not a date or a time{f' in the order {order!r}' if order else ''}."
        raise table.refusal(row, column, f"{problem} Write it as 2025-03-31, or as 2025-03-31 14:05:00+02:00.")
    return expression


def _text(column: int) -> str:
    return f"lower(replace({trimmed(column)}, '\u202f', ' '))"


def _in_utc(zoned: str) -> str:
    return f"make_timestamp(epoch_us({zoned}))"


def _localised(naive: str, timezone: str) -> str:
    return naive if timezone == "UTC" else _in_utc(f"timezone({literal(timezone)}, {naive})")


def _from_number(number: str, timezone: str) -> str:
    """Seconds since 1970 or their thousandths and so on, digits such as 20250331, or a spreadsheet's count of days."""
    since_1970 = [
        f"WHEN {number} BETWEEN {_EARLIEST * 10**power} AND {_LATEST * 10**power} "
        f"THEN make_timestamp(({number} * 1e{6 - power})::BIGINT)"
        for power in (0, 3, 6, 9)
    ]
    digits = f"try_strptime(rpad({number}::BIGINT::VARCHAR, 14, '0'), '%Y%m%d%H%M%S')"
    serial = f"TIMESTAMP '1899-12-30' + to_seconds(round({number} * 86400))"
    return f"""CASE {" ".join(since_1970)}
        WHEN {number} BETWEEN 19e6 AND 21e6 OR {number} BETWEEN 19e12 AND 21e12 THEN {_localised(digits, timezone)}
        WHEN {number} BETWEEN {_SERIALS} THEN {_localised(serial, timezone)} END"""


def _from_text(table: Table, column: int, timezone: str) -> str:
    cell, text = f"c{column}::VARCHAR", _text(column)
    number = f"try_cast(replace({cell}, ',', '.') AS DOUBLE)"
    # What programs write is read by a cast, which is many times quicker than taking each value apart.
    quick = {
        _PLAIN: _localised(f"try_cast({cell} AS TIMESTAMP)", timezone),
        _WITH_ZONE: _in_utc(f"try_cast({cell} AS TIMESTAMPTZ)"),
        r"\d+([.,]\d+)?": _from_number(number, timezone),
    }
    for pattern, expression in quick.items():
        if table.first_row(f"NOT regexp_full_match({cell}, {literal(pattern)})") is None:
            return expression
    # A number that a spreadsheet has shortened, such as 1.74E+12, has lost hours or days.
    counted = rf"regexp_full_match({text}, '\d+([.,]\d+)?')"
    spelled = _spelled(text, _date_order(table, column), timezone)
    return f"CASE WHEN {counted} THEN {_from_number(number, timezone)} ELSE {spelled} END"


def _day(text: str, order: str) -> str:
    """Midnight on the date that the text starts with. `order` matters where neither year nor month gives it away."""
    day = f"regexp_replace({text}, {literal(_CLOCK)}, '')"
    for pattern, replacement in {
        r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|\bof\b": "",
        r"(\d)(st|nd|rd|th)\b": r"\1",
        _MONTH + "[a-z]*": r" \1 ",
        "[-/., ]+": " ",
    }.items():
        day = f"regexp_replace({day}, {literal(pattern)}, {literal(replacement)}, 'g')"
    numbers = _ORDERS[order]
    shapes = {
        r"\d{4} \w+ \d\d?": ["%Y %m %d", "%Y %b %d"],
        r"\w+ \w+ \d{4}": ["%d %b %Y", "%b %d %Y", *([] if order == "ymd" else [numbers.replace("y", "Y")])],
        r"\w+ \w+ \d\d?": ["%d %b %y", "%b %d %y", numbers],
    }
    cases = (
        f"WHEN regexp_full_match(d, {literal(shape)}) THEN try_strptime(d, {how})" for shape, how in shapes.items()
    )
    return _let("d", f"trim({day})", f"CASE {' '.join(cases)} END")


def _spelled(text: str, order: str, timezone: str) -> str:
    def part(name: str) -> str:
        return f"coalesce(try_cast(replace(p.{name}, ',', '.') AS DOUBLE), 0)"

    hour, minute, second = map(part, ("hour", "minute", "second"))
    possible = f"{hour} < if(p.half = '', 24, 13) AND {minute} < 60 AND {second} < 61"
    hour = f"if(p.half = '', {hour}, {hour} % 12 + if(p.half = 'p', 12, 0))"
    local = f"(p.day + to_microseconds((1e6 * (3600 * {hour} + 60 * {minute} + {second}))::BIGINT))"
    offset = f"to_minutes((if(p.sign = '-', -1, 1) * (60 * {part('hours')} + {part('minutes')}))::BIGINT)"
    moment = f"if(p.utc = '' AND p.sign = '', {_localised(local, timezone)}, {local} - {offset})"
    parts = f"struct_insert(regexp_extract({text}, {literal(_CLOCK)}, {_PARTS}), day := {_day(text, order)})"
    return _let("p", parts, f"CASE WHEN {possible} THEN {moment} END")


def _let(name: str, value: str, body: str) -> str:
    """SQL that works `value` out once, however often `body` uses it."""
    return f"list_transform([{value}], lambda {name}: {body})[1]"


def _date_order(table: Table, column: int) -> str:
    """The order that the spec gives, or else the only one in which the column's dates can be read."""
    if stated := table.request.options.date_order:
        return stated
    readings = ", ".join(f"{_day('day', order)} AS {order}" for order in _ORDERS)
    table.connection.execute(f"""
        CREATE OR REPLACE TABLE readings AS SELECT row, {readings} FROM (
            SELECT regexp_replace({_text(column)}, {literal(_CLOCK)}, '') AS day, min(row) AS row
            FROM cells GROUP BY day
        )
    """)
    counts = dict(zip(_ORDERS, table.summarise(", ".join(f"count({o})" for o in _ORDERS), "readings"), strict=True))
    best = [order for order, count in counts.items() if count == max(counts.values())]
    differs = " OR ".join(f"{best[0]} <> {order}" for order in best)
    if (row := table.summarise(f"min(row) FILTER ({differs})", "readings")[0]) is not None:
        choices = " or ".join(f'`date_order = "{order}"`' for order in best)
        raise table.refusal(row, column, f", which could be more than one date. Put {choices} in the spec.")
    return best[0]
