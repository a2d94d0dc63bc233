"""The whole spec, and the rules that span its sections."""

import re
from typing import Self

from pydantic import Field, field_validator, model_validator

from netexp_core.errors import listing

from .analysis import AnalysisSpec
from .columns import column_key, refuse_repeats
from .decision import DecisionSpec
from .design import DesignSpec
from .enrolment import EnrolmentSpec
from .metrics import MetricSpec
from .network import NetworkSpec
from .outcomes import OutcomesSpec
from .policies import PolicySpec
from .power import PowerSpec
from .schedule import ScheduleSpec
from .section import Section
from .units import UnitsSpec
from .values import Text

FILE_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)(\.|$))[^\W_]([\w .-]{0,58}\w)?", re.IGNORECASE)


class Spec(Section):
    """An experiment. The first of `metrics` is the primary one."""

    name: Text
    network: NetworkSpec | None = None
    units: UnitsSpec | None = None
    design: DesignSpec = DesignSpec()
    enrolment: EnrolmentSpec = EnrolmentSpec()
    analysis: AnalysisSpec = AnalysisSpec()
    outcomes: OutcomesSpec | None = None
    metrics: dict[Text, MetricSpec] = Field(default_factory=dict)
    decision: DecisionSpec = DecisionSpec()
    policies: dict[Text, PolicySpec] = Field(default_factory=dict)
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
        if not FILE_NAME.fullmatch(name):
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
            refuse_repeats([design.assigned, *self.units.covariates], "`design.assigned` and `units.covariates`")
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
        refuse_repeats([*roles, *self.metric_columns], "[outcomes] and the metrics")
        if not self.has_events and (shaped := [name for name, metric in self.metrics.items() if metric.needs_events]):
            raise ValueError(
                f"the metric {shaped[0]!r} counts, filters, windows or caps events, but the outcomes have one row a "
                "unit. Name the column of times in `outcomes.time`."
            )
        if self.units and self.units.table == self.outcomes.table:
            refuse_repeats([*self.units.covariates, *self.metric_columns], "`units.covariates` and the metrics")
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
