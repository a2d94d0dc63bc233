"""A summary is the merged output of its sections."""

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

Summary = dict[str, Any]
Subject = TypeVar("Subject")


def assemble(sections: Mapping[str, Callable[[Subject], Summary]], subject: Subject) -> Summary:
    """Run each section, and list under "sections" those with something to show. Their names are their templates'."""
    summary: Summary = {"sections": []}
    for name, summarise in sections.items():
        if values := summarise(subject):
            summary["sections"].append(name)
            summary.update(plain(values))
    return summary


def plain(value: Any) -> Any:
    """The value in JSON's types, with None for a number that is not finite."""
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
