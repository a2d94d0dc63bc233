"""Watching a live experiment: trust checks, repeated looks and the verdict."""
