"""The spec: one TOML file that describes an experiment, with a module for each section. See docs/spec.md."""

from .analysis import AnalysisSpec
from .columns import column_key
from .decision import DecisionSpec
from .design import DesignSpec
from .enrolment import EnrolmentSpec
from .experiment import SECTIONS, Spec
from .loading import load_spec
from .metrics import MetricSpec
from .network import NetworkSpec
from .outcomes import OutcomesSpec
from .policies import PolicySpec
from .power import PowerSpec
from .schedule import ScheduleSpec
from .section import FileSection
from .units import UnitsSpec

__all__ = [
    "SECTIONS",
    "AnalysisSpec",
    "DecisionSpec",
    "DesignSpec",
    "EnrolmentSpec",
    "FileSection",
    "MetricSpec",
    "NetworkSpec",
    "OutcomesSpec",
    "PolicySpec",
    "PowerSpec",
    "ScheduleSpec",
    "Spec",
    "UnitsSpec",
    "column_key",
    "load_spec",
]
