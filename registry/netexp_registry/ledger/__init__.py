"""The registry proper: a SQLite record of experiments, runs and loaded outcome files."""
