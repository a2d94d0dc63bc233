"""Clusterings that minimise the worst-case error of a cluster design."""
