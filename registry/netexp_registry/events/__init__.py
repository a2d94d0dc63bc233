"""Outcomes with one row an event: `staging` stores a file, `queries` defines the metrics, `measuring` runs them."""

MEMORY = "2GB"  # DuckDB spills to disk beyond this
