"""The spec: one TOML file that describes an experiment. docs/spec.md is its reference."""

import re
import tomllib
import unicodedata
import zoneinfo
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self, cast

import pydantic
from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from netexp_core.design.arms import arm_shares
from netexp_core.design.plan import AnalysisOptions, Balancing, Estimator, Exposure, Noise
from netexp_core.errors import InputError, listing, suggestion

from .decision_settings import DecisionSettings, MetricRole
from .enrolment_settings import EnrolmentSettings
from .metric_settings import EventSettings, MetricDefinition
from .policy_settings import PolicySettings
from .power_settings import PowerSettings

_FILE_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)(\.|$))[^\W_]([\w .-]{0,58}\w)?", re.IGNORECASE)


def column_key(name: str) -> str:
    """What identifies a column: its name without letter case or stray spaces, and with `_` for a space."""
    return "_".join(unicodedata.normalize("NFC", name).split()).casefold()


def _beside_spec(path: Path, info: ValidationInfo) -> Path:
    if not path.name:
        raise ValueError("the path is empty. Name a file.")
    return (info.context or {}).get("folder", Path()) / path.expanduser()


def _label(value: Any) -> Any:
    return str(value).lower() if isinstance(value, int) else value


def _known_timezone(name: str) -> str:
    try:
        zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        known = sorted(zoneinfo.available_timezones())
        raise ValueError(f"{name!r} is not a time zone. {suggestion(name, known)}") from None
    return name


Text = Annotated[str, pydantic.StringConstraints(strip_whitespace=True, min_length=1)]
Zone = Annotated[Text, AfterValidator(_known_timezone)]
File = Annotated[Path, AfterValidator(_beside_spec)]
Size = Annotated[float, Field(ge=0, strict=True, allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, strict=True, allow_inf_nan=False)]


class Section(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                homes = [f"[{name}]" for name, section in SECTIONS.items() if key in section.model_fields]
                remedy = f"It belongs under {' or '.join(homes)}." if homes else suggestion(key, cls.model_fields)
                raise ValueError(f"unknown key {key!r}. {remedy}")
        return given


class FileSection(Section):
    """How a text file is written, for the cases that the file itself does not settle."""

    encoding: Text | None = None
    separator: Literal[",", ";", "\t", "|", " "] | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")
        except (LookupError, ValueError):
            raise ValueError(f"{name!r} is not an encoding. Use a name such as 'utf-8' or 'cp1250'.") from None
        return name


class NetworkSpec(FileSection):
    edges: File
    source: Text | None = None
    target: Text | None = None
    weight: Text | None = None
    layer: Text | None = None
    layer_weights: dict[Text, Size] | None = None
    directed: pydantic.StrictBool = False
    header: pydantic.StrictBool | None = None

    @property
    def columns(self) -> list[str]:
        """The columns that this section names."""
        return [name for name in (self.source, self.target, self.weight, self.layer) if name]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.source is None) != (self.target is None):
            raise ValueError("give both `source` and `target`, or neither to use the first two columns.")
        if self.layer_weights is not None and not self.layer:
            raise ValueError("`layer_weights` needs `layer`, the column that says what kind each tie is.")
        _refuse_repeats(self.columns, "`source`, `target`, `weight` and `layer`")
        return self


class UnitsSpec(FileSection):
    table: File
    id: Text
    covariates: tuple[Text, ...] = ()
    categorical: tuple[Text, ...] = ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _refuse_repeats([self.id, *self.covariates], "`id` and `covariates`")
        if strays := [name for name in self.categorical if name not in self.covariates]:
            raise ValueError(f"`categorical` lists {listing(strays)}, which `covariates` does not. List it in both.")
        return self


class DesignSpec(Section):
    method: Literal["auto", "bernoulli", "cluster", "saturation", "mixed"] = "auto"
    spillover: Size | tuple[Size, Size] | None = None
    outcome_sd: Positive | None = None
    seed: Annotated[int, Field(ge=0, lt=2**63, strict=True)] | None = None
    rule: Literal["sqrt(K)*phi", "sqrt(K*phi)"] = "sqrt(K)*phi"
    clusters: Text | None = None
    largest_cluster: Annotated[int, Field(ge=1, strict=True)] | None = None
    fewest_clusters: Annotated[int, Field(ge=1, strict=True)] | None = None
    together: Text | None = None
    assigned: Text | None = None
    observational: pydantic.StrictBool = False
    blocks: Text | None = None
    balance: Balancing = "auto"
    saturations: tuple[Size, ...] | None = None
    probability: Text | None = None
    control: Annotated[Text, BeforeValidator(_label)] | None = None
    arms: dict[Text, Positive] | None = None  # None is an even split into "control" and "treatment"

    @property
    def columns(self) -> dict[str, str]:
        """The columns of the units table that this section names, by key."""
        keys = "clusters", "together", "assigned", "blocks", "probability"
        return {key: name for key in keys if (name := getattr(self, key))}

    @field_validator("spillover", mode="wrap")
    @classmethod
    def _size_or_range(cls, value: Any, validate: pydantic.ValidatorFunctionWrapHandler) -> Any:
        try:
            spillover = validate(value)
        except pydantic.ValidationError:
            raise ValueError(f"give a number, 0 or more, or a range [low, high], not {value!r}.") from None
        if isinstance(spillover, tuple) and spillover[0] > spillover[1]:
            raise ValueError(f"the range {value} runs backwards. Write it as [low, high].")
        return spillover

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.observational and (not self.assigned or self.probability or self.blocks):
            raise ValueError(
                "`observational` needs `assigned`, the column that says who was treated, and excludes `probability` "
                "and `blocks`, which describe a random draw. List what decided treatment in `units.covariates`."
            )
        if self.assigned:
            for key in ("arms", "largest_cluster", "fewest_clusters", "together", "balance", "saturations"):
                if getattr(self, key) not in (None, "auto"):
                    raise ValueError(
                        f"`{key}` is for a draw made here, but `assigned` says that it is done. Remove one."
                    )
            if self.method in ("saturation", "mixed"):
                raise ValueError(f"a {self.method} design has to be drawn here. Remove `assigned`, or `method`.")
            if self.method == "cluster" and not self.clusters:
                raise ValueError("name the column of the clusters that were randomised in `clusters`.")
            if self.method == "bernoulli" and self.clusters:
                raise ValueError("`method` says that units were randomised, but `clusters` says clusters. Remove one.")
            return self
        if self.probability:
            raise ValueError("`probability` describes a draw made elsewhere. Add `assigned`, or use `arms` instead.")
        arm_shares(self.arms, self.control)
        return self


class AnalysisSpec(Section):
    estimator: Estimator | None = None
    exposure: Exposure = "auto"
    threshold: Annotated[float, Field(gt=0, le=1, strict=True)] = 0.5
    layers: tuple[Text, ...] = ()
    noise: Noise = "auto"
    peer_sets: pydantic.StrictBool = True
    conditions: Annotated[float, Field(ge=0, le=1, strict=True)] | None = None
    waves: tuple[Text, ...] = ()
    segments: tuple[Text, ...] = ()
    unit_effects: pydantic.StrictBool = False
    hubs: Annotated[int, Field(ge=1, strict=True)] | None = None
    redraws: Annotated[int, Field(ge=0, le=1_000_000, strict=True)] = 999

    @property
    def options(self) -> AnalysisOptions:
        """The settings that shape the primary estimator."""
        return cast(AnalysisOptions, self.model_dump(include=set(AnalysisOptions.__annotations__)))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.threshold != type(self).model_fields["threshold"].default and self.exposure != "threshold":
            raise ValueError('`threshold` has no effect without `exposure = "threshold"`. Add that, or remove it.')
        return self


class OutcomesSpec(FileSection, EventSettings):
    table: File
    id: Text
    timezone: Zone | None = None


class MetricSpec(Section, MetricRole, MetricDefinition):
    pass


class PolicySpec(Section, PolicySettings):
    pass


class DecisionSpec(Section, DecisionSettings):
    pass


class PowerSpec(Section, PowerSettings):
    pass


class EnrolmentSpec(Section, EnrolmentSettings):
    pass


class ScheduleSpec(Section):
    cron: Text
    timezone: Zone = "UTC"

    @field_validator("cron")
    @classmethod
    def _valid_cron(cls, cron: str) -> str:
        try:
            if len(cron.split()) != 5:
                raise CronSimError("It needs five fields")
            CronSim(cron, datetime.now(UTC))
        except CronSimError as error:
            raise ValueError(f"{cron!r} is not a schedule. {error}; '0 6 * * *' is every day at 06:00.") from None
        return cron


class Spec(Section):
    """An experiment. The first of `metrics` is the primary one."""

    name: Text
    network: NetworkSpec | None = None
    units: UnitsSpec | None = None
    design: DesignSpec = DesignSpec()
    enrolment: EnrolmentSpec = EnrolmentSpec()
    analysis: AnalysisSpec = AnalysisSpec()
    outcomes: OutcomesSpec | None = None
    metrics: dict[Text, MetricSpec] = {}
    decision: DecisionSpec = DecisionSpec()
    policies: dict[Text, PolicySpec] = {}
    power: PowerSpec = PowerSpec()
    schedule: ScheduleSpec | None = None

    @property
    def metric_columns(self) -> list[str]:
        """The distinct columns that the metrics read, in order."""
        return list(dict.fromkeys(t.column for metric in self.metrics.values() for t in metric.totals if t.column))

    @property
    def filter_columns(self) -> list[str]:
        """The distinct columns that the metrics filter events by, in order."""
        return list(dict.fromkeys(name for metric in self.metrics.values() for t in metric.totals for name in t.where))

    @property
    def has_events(self) -> bool:
        return bool(self.outcomes and self.outcomes.time)

    @property
    def timezone(self) -> str:
        """Where the experiment's days begin and end."""
        return (self.outcomes and self.outcomes.timezone) or (self.schedule.timezone if self.schedule else "UTC")

    @field_validator("name")
    @classmethod
    def _usable_as_file_name(cls, name: str) -> str:
        if not _FILE_NAME.fullmatch(name):
            raise ValueError(
                f"{name!r} cannot be a file name. Use up to 60 letters, digits, spaces, '-', '_' and '.', "
                "with a letter or digit at each end."
            )
        return name

    @model_validator(mode="after")
    def _design_is_possible(self) -> Self:
        design = self.design
        if not self.network and not self.units:
            raise ValueError("there are no units. Add [network] with `edges`, or [units] with `table` and `id`.")
        if design.columns and not self.units:
            raise ValueError(f"`design.{next(iter(design.columns))}` names a column of the units table. Add [units].")
        if self.network and not design.assigned and design.spillover is None:
            raise ValueError(
                "`design.spillover` is missing. Give the most that treating all of a unit's neighbours could "
                "move its outcome, in standard deviations, such as `spillover = 0.1` under [design]."
            )
        if design.method == "cluster" and not self.network and not design.clusters:
            raise ValueError('`design.method` is "cluster", which needs [network] or `design.clusters`. Add one.')
        enrols = self.enrolment.has_waves or self.enrolment.reached or self.enrolment.arrivals == "run"
        if enrols and (design.assigned or design.method in ("saturation", "mixed")):
            raise ValueError("[enrolment] needs a design with one stage that is drawn here. Remove the section.")
        if self.units and design.assigned:
            _refuse_repeats([design.assigned, *self.units.covariates], "`design.assigned` and `units.covariates`")
        return self

    @model_validator(mode="after")
    def _segments_are_covariates(self) -> Self:
        analysis, covariates = self.analysis, self.units.covariates if self.units else ()
        if strays := [name for name in analysis.segments if name not in covariates]:
            raise ValueError(
                f"`analysis.segments` lists {listing(strays)}, which `units.covariates` does not. List it in both."
            )
        if analysis.unit_effects and not covariates:
            raise ValueError("`analysis.unit_effects` compares similar units. List some `units.covariates`.")
        if self.design.observational and (analysis.segments or analysis.unit_effects):
            raise ValueError("`analysis.segments` and `analysis.unit_effects` need randomised arms. Remove them.")
        return self

    @model_validator(mode="after")
    def _waves_are_covariates(self) -> Self:
        if not (waves := self.analysis.waves):
            return self
        if not self.network:
            raise ValueError("`analysis.waves` asks for a peer effect, which needs ties. Add [network], or remove it.")
        numeric = set(self.units.covariates) - set(self.units.categorical) if self.units else set()
        if len(waves) != 2 or len(numeric.intersection(waves)) != 2:
            raise ValueError(
                f"`analysis.waves` lists {listing(waves)}. Name two earlier waves of the primary metric, earliest "
                "first, and list both in `units.covariates` but not in `units.categorical`."
            )
        return self

    @model_validator(mode="after")
    def _policies_are_possible(self) -> Self:
        covariates, design = self.units.covariates if self.units else (), self.design
        clustered = bool(design.clusters or (self.network and not design.assigned and design.method != "bernoulli"))
        for name, policy in self.policies.items():
            policy.check_against(name, covariates, self.network is not None, clustered)
        if design.observational and not covariates:
            raise ValueError("`design.observational` needs `units.covariates`. List what decided who was treated.")
        return self

    @model_validator(mode="after")
    def _power_is_possible(self) -> Self:
        numeric = set(self.units.covariates) - set(self.units.categorical) if self.units else set()
        self.power.check_against(numeric, self.network is not None)
        return self

    @model_validator(mode="after")
    def _metrics_are_readable(self) -> Self:
        if self.metrics and next(iter(self.metrics.values())).guardrail:
            raise ValueError("the first metric is the primary one, so it cannot be a guardrail. Put another first.")
        if not self.outcomes:
            return self
        if not self.metrics:
            raise ValueError('[outcomes] needs a metric. Add one, such as [metrics.spend] with `column = "spend"`.')
        if "unit_id" in map(column_key, self.metric_columns):
            raise ValueError("a metric cannot read a column named 'unit_id', which holds the ids. Rename the column.")
        roles = filter(None, (self.outcomes.id, self.outcomes.time, self.outcomes.key))
        _refuse_repeats([*roles, *self.metric_columns], "[outcomes] and the metrics")
        if not self.has_events and (shaped := [name for name, metric in self.metrics.items() if metric.needs_events]):
            raise ValueError(
                f"the metric {shaped[0]!r} counts, filters, windows or caps events, but the outcomes have one row a "
                "unit. Name the column of times in `outcomes.time`."
            )
        if self.units and self.units.table == self.outcomes.table:
            _refuse_repeats([*self.units.covariates, *self.metric_columns], "`units.covariates` and the metrics")
        return self


SECTIONS: dict[str, type[Section]] = {
    "network": NetworkSpec,
    "units": UnitsSpec,
    "design": DesignSpec,
    "enrolment": EnrolmentSpec,
    "analysis": AnalysisSpec,
    "outcomes": OutcomesSpec,
    "metrics.NAME": MetricSpec,
    "decision": DecisionSpec,
    "policies.NAME": PolicySpec,
    "power": PowerSpec,
    "schedule": ScheduleSpec,
}


def load_spec(path: Path | str) -> Spec:
    """Read and check a spec. Its paths come back absolute; the files that they name need not exist yet."""
    path = Path(path)
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: the spec cannot be read ({error.strerror}). Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: the spec is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path}: this is not valid TOML: {error}. Put text in quotes, and write paths with forward slashes."
        ) from None
    try:
        return Spec.model_validate(content, context={"folder": path.parent.resolve()})
    except pydantic.ValidationError as error:
        raise InputError(f"{path}: {' '.join(map(_sentence, error.errors()))}") from None


def _sentence(problem: Any) -> str:
    key, value = ".".join(map(str, problem["loc"])), problem["input"]
    match problem["type"]:
        case "missing":
            return f"`{key}` is missing. Add it."
        case "value_error":
            return (f"in `{key}`, " if key else "") + str(problem["ctx"]["error"])
        case "model_type" | "dict_type":
            return f"`{key}` should be a section, written [{key}], not {value!r}."
        case "tuple_type":
            return f"`{key}` should be a list, such as [{value!r}]."
        case "path_type":
            return f"`{key}` should be one path in quotes, not {value!r}."
    return f"`{key}` {problem['msg'].partition(' ')[2]}, not {value!r}."


def _refuse_repeats(columns: list[str], keys: str) -> None:
    seen = set()
    for name in columns:
        if column_key(name) in seen:
            raise ValueError(f"the column {name!r} is named twice among {keys}. Give each a column of its own.")
        seen.add(column_key(name))
