"""The spec, reading files, the run ledger and the DuckDB warehouse."""
