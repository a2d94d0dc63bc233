"""Designs: coins, the map from coins to units, and the choice between designs."""
