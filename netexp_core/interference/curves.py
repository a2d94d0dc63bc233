"""Terms of an exposure regression that bend: functions of own treatment and the treated share of neighbours."""

from dataclasses import dataclass
from typing import Literal, get_args

import numba
import numpy as np

from ..arrays import Floats, Ints
from ..assignment import Design

Shape = Literal["bend", "s-curve", "own by share", "own by bend", "ends", "step"]
SHAPES: tuple[Shape, ...] = get_args(Shape)
STEP_DRAWS, STEP_BATCH = 256, 16
# A share that equals the threshold reaches it, however the sum of weights was rounded.
ROUNDING = 1e-9


@dataclass(frozen=True)
class Curve:
    """One of the shapes of `_height`, and zero for an isolated unit. `doubt` is as for a Term."""

    name: Shape
    doubt: float | None = None
    scale: Literal["spillover"] = "spillover"
    at_most: None = None


@numba.njit(cache=True, inline="always")
def _height(mix: Floats, threshold: float, own: float, share: float) -> float:
    t, u = own - 0.5, 2 * share - 1
    smooth = (mix[0] / 2 + mix[1] * u / 2 + mix[3] * t) * (u * u - 1) + mix[2] * t * u
    ends = mix[4] * u * u * u * (u * u * u * u - 1) / 2
    return smooth + ends + mix[5] * (share >= threshold - ROUNDING)


@numba.njit(cache=True, nogil=True)
def _heights(mix: Floats, threshold: float, own: Floats, share: Floats, connected: Floats) -> Floats:
    heights = np.empty(len(own))
    for unit in range(len(own)):
        heights[unit] = connected[unit] * _height(mix, threshold, own[unit], share[unit])
    return heights


def curve_mix(curves: tuple[Curve, ...], weights: Floats) -> Floats:
    """The weight of each of SHAPES."""
    return np.bincount([SHAPES.index(curve.name) for curve in curves], weights, len(SHAPES)).astype(float)


def curve_columns(
    design: Design, curves: tuple[Curve, ...], threshold: float, own: Floats, share: Floats
) -> list[Floats]:
    connected = design.network.neighbours.connected
    return [_heights(curve_mix((curve,), np.ones(1)), threshold, own, share, connected) for curve in curves]


def curve_heights(curves: tuple[Curve, ...], threshold: float, own: float, share: float) -> Floats:
    """Each curve's value for one connected unit."""
    mixes = (curve_mix((curve,), np.ones(1)) for curve in curves)
    return np.array([_height(mix, threshold, float(own), float(share)) for mix in mixes])


def expected_curves(design: Design, curves: tuple[Curve, ...], threshold: float, arm: int) -> list[Floats]:
    """Each curve's mean over draws of the design, which is subtracted so that it cannot absorb a unit's baseline.

    The smooth ones follow from the share's first three moments, with the coins taken as independent.
    """
    reach, chance = design.reach, design.coins.chance(arm)
    t, u, second, third, joint, joint_second = _moments(
        reach.indptr, reach.indices, reach.data, design.coins.of_unit, chance
    )
    bend = u * u + second - 1
    means = {
        "bend": lambda: bend / 2,
        "s-curve": lambda: (u * (bend + 2 * second) + third) / 2,
        "own by share": lambda: t * u + joint,
        "own by bend": lambda: t * bend + 2 * u * joint + joint_second,
        "ends": lambda: 0.0,  # by symmetry: it is used only where two arms have even chances
        "step": lambda: _step_chance(design, threshold, arm),
    }
    return [means[curve.name]() * design.network.neighbours.connected for curve in curves]


def curve_slopes(design: Design, mix: Floats, threshold: float, landed: Floats, values: Floats) -> Floats:
    """How the mixed curve's column @ values differs between the two sides of each coin, the others as they fell."""
    reach = design.reach
    return _flips(reach.indptr, reach.indices, reach.data, design.coins.of_unit, landed, mix, threshold, values)


def _step_chance(design: Design, threshold: float, arm: int) -> Floats:
    rng, reached = np.random.default_rng(0), np.zeros(design.network.units)
    for _ in range(STEP_DRAWS // STEP_BATCH):
        draws = np.column_stack([design.coins.draw(rng) == arm for _ in range(STEP_BATCH)])
        reached += (design.reach @ draws >= threshold - ROUNDING).sum(axis=1)
    return reached / STEP_DRAWS


@numba.njit(cache=True, nogil=True)
def _moments(starts: Ints, coins: Ints, shares: Floats, own_coin: Ints, chance: Floats) -> Floats:
    """Rows: the means of t and u, the central moments u^2 and u^3, and the central products t*u and t*u^2."""
    moments = np.empty((6, len(own_coin)))
    for unit in range(len(own_coin)):
        mean, second, third, joint, joint_second = -1.0, 0.0, 0.0, 0.0, 0.0
        for at in range(starts[unit], starts[unit + 1]):
            p, size = chance[coins[at]], 2 * shares[at]
            variance, skew = p * (1 - p), p * (1 - p) * (1 - 2 * p)
            mean += size * p
            second += size * size * variance
            third += size * size * size * skew
            if coins[at] == own_coin[unit]:
                joint, joint_second = size * variance, size * size * skew
        for row, moment in enumerate((chance[own_coin[unit]] - 0.5, mean, second, third, joint, joint_second)):
            moments[row, unit] = moment
    return moments


@numba.njit(cache=True, nogil=True)
def _flips(
    starts: Ints,
    coins: Ints,
    shares: Floats,
    own_coin: Ints,
    landed: Floats,
    mix: Floats,
    threshold: float,
    values: Floats,
) -> Floats:
    slopes = np.zeros((len(landed), values.shape[1]))
    for unit in range(len(own_coin)):
        first, last, mine = starts[unit], starts[unit + 1], own_coin[unit]
        if first == last:
            continue
        own, share, own_share = landed[mine], 0.0, 0.0
        for at in range(first, last):
            share += shares[at] * landed[coins[at]]
        height = _height(mix, threshold, own, share)
        for at in range(first, last):
            coin = coins[at]
            if coin == mine:
                own_share = shares[at]
                continue
            side = 2 * landed[coin] - 1
            change = side * (height - _height(mix, threshold, own, share - side * shares[at]))
            for column in range(values.shape[1]):
                slopes[coin, column] += change * values[unit, column]
        side = 2 * own - 1
        change = side * (height - _height(mix, threshold, 1 - own, share - side * own_share))
        for column in range(values.shape[1]):
            slopes[mine, column] += change * values[unit, column]
    return slopes
