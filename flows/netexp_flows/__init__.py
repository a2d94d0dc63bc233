"""The lifecycle: steps, Prefect flows and the command line."""
