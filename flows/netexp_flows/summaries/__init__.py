"""Everything that a report shows, as plain JSON values."""

from .design import summarise_design
from .results import summarise_results

__all__ = ["summarise_design", "summarise_results"]
