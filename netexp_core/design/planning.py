"""Choosing the primary estimator before any outcome is seen."""

from dataclasses import replace

from ..network import Network
from .coins import Coins
from .plan import Plan


def plan_analysis(network: Network, coins: Coins, plan: Plan) -> Plan:
    return replace(plan, estimator="exposure" if network.edges and plan.spillover != 0 else "difference")
