"""Simulated graphs and outcomes, whose true effects are known."""
