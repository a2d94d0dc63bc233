"""A run's summary, for Prefect's UI."""

import hashlib
import re
import textwrap

import httpx
from prefect import get_run_logger
from prefect.artifacts import create_markdown_artifact

from ..cli.output import describe_run
from ..job import Job


def publish_summary(job: Job) -> None:
    """Publish what the command prints. The registry has it all, so a server that fails here does not fail the run."""
    run = job.read() | {"status": "completed"}
    name = job.spec.name
    key = re.sub("[^a-z0-9]+", "-", f"netexp-{name.lower()}-{hashlib.sha256(name.encode()).hexdigest()[:6]}")
    # As an indented code block, a user's names cannot become links or markup.
    text = textwrap.indent(describe_run(run), "    ", lambda line: True)
    try:
        create_markdown_artifact(text, key=key)
    except httpx.HTTPError as error:
        get_run_logger().warning("The summary was not published: %s", error)
