"""Limits on a clustering: the largest cluster, the fewest clusters, and groups that stay together."""

from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np

from ..arrays import Ints
from ..errors import InputError, listing
from ..labels import MISSING, encode
from ..network import Network
from .kernels import renumber


@dataclass(frozen=True, eq=False)
class Constraints:
    """No cluster has more than `largest` units, there are at least `fewest`, and none splits a group.

    `together` holds each unit's group, in `network.ids` order. A unit whose group is blank is free.
    """

    largest: int | None = None
    fewest: int | None = None
    together: Any = field(default=None, repr=False)

    def __post_init__(self) -> None:
        for name, value in {"largest cluster size": self.largest, "fewest clusters": self.fewest}.items():
            if value is not None and (isinstance(value, bool) or not isinstance(value, Integral) or value < 1):
                raise InputError(f"The {name} must be a whole number of 1 or more, not {value!r}.")

    def finest(self, network: Network) -> Ints:
        """The finest clustering allowed, in the order of the sorted ids. Limits that none can meet are refused."""
        groups, count = np.arange(network.units, dtype=np.uint32), network.units
        if self.together is not None:
            codes, names = encode(self.together)
            if len(codes) != network.units:
                raise InputError(f"`together` has {len(codes):,} values for {network.units:,} units. Give one a unit.")
            free = codes == MISSING
            sizes = np.bincount(codes[~free])
            if self.largest and sizes.max(initial=0) > self.largest:
                raise InputError(
                    f"Groups {listing(names[sizes > self.largest])} must stay together, but have more than the "
                    f"{self.largest:,} units that a cluster may hold. Allow {sizes.max():,}, or split the groups."
                )
            groups[network.rank] = np.where(free, len(names) + np.cumsum(free) - 1, codes)
            groups, count = renumber(groups)
        if self.fewest and self.fewest > count:
            parts = "units" if count == network.units else "groups and free units"
            raise InputError(f"{self.fewest:,} clusters cannot be made from {count:,} {parts}. Ask for fewer.")
        return groups

    def breach(self, network: Network, labels: Ints) -> str | None:
        """How clusters, numbered from 0 in `network.ids` order, break the limits; None if they do not."""
        sizes = np.bincount(labels)
        if self.largest and sizes.max() > self.largest:
            return f"the largest has {sizes.max():,} units, above the limit of {self.largest:,}"
        if self.fewest and len(sizes) < self.fewest:
            return f"there are {len(sizes):,}, fewer than the {self.fewest:,} asked for"
        if self.together is not None:
            groups = self.finest(network)[network.rank]
            of_group = np.empty(network.units, dtype=labels.dtype)
            of_group[groups] = labels
            if (split := of_group[groups] != labels).any():
                codes, names = encode(self.together)
                return f"they split the groups {listing(names[np.unique(codes[split])])}, which must stay together"
        return None
