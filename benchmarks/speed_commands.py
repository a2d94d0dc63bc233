"""What the command line and Prefect add to the work itself.

    python benchmarks/speed_commands.py [--units N ...]

`--help` and `runs` stand beside `python -c "import numpy"`. `design` and `run` start from files and an empty home, and
end in a report: in a running Python process, through the command with `--direct`, and through the command as a flow,
which starts a Prefect server of its own. The compiled kernels are cached beforehand.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from netexp_core.simulation.graphs import social_network
from netexp_flows.lifecycle import execute
from timing import best_time

NETEXP = Path(sys.executable).with_name("netexp")
TARGETS = {"--help": 5, "runs": 10}
SPEC = """
name = "timed"
network = { edges = "edges.csv" }
design = { spillover = 0.3, seed = 1 }
outcomes = { table = "outcomes.csv", id = "id" }
metrics.y = { column = "y" }
"""


def write_study(folder, units):
    ties = np.column_stack(social_network(units, degree=12, seed=1).adjacency.nonzero())
    outcomes = np.column_stack([np.arange(units), np.random.default_rng(0).normal(size=units)])
    np.savetxt(folder / "edges.csv", ties[ties[:, 0] < ties[:, 1]], "%d,%d", header="source,target", comments="")
    np.savetxt(folder / "outcomes.csv", outcomes, "%d,%.4f", header="id,y", comments="")
    (folder / "spec.toml").write_text(SPEC)
    return folder / "spec.toml"


def call(*command):
    subprocess.run(command, check=True, capture_output=True)


def quick_commands(home):
    numpy = best_time(partial(call, sys.executable, "-c", "import numpy"), repeats=9)
    print(f"import numpy {numpy:.3f} s")
    for name, arguments in {"--help": [], "runs": ["--home", home]}.items():
        seconds = best_time(partial(call, NETEXP, name, *arguments), repeats=9)
        print(f"netexp {name} {seconds:.3f} s ({seconds / numpy:.1f}x; the target is under {TARGETS[name]}x)")


def lifecycle(command, spec, units):
    def home():
        return Path(tempfile.mkdtemp(dir=spec.parent))

    python = best_time(lambda: execute(command, spec, home(), direct=True), repeats=2)
    direct = best_time(lambda: call(NETEXP, command, spec, "--home", home(), "--direct"), repeats=2)
    flow = best_time(lambda: call(NETEXP, command, spec, "--home", home()), repeats=1)
    print(
        f"{command:6} {units:>9,} units: Python {python:.2f} s; --direct {direct:.2f} s (+{direct - python:.2f}); "
        f"flow {flow:.2f} s (+{flow - python:.2f})"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, nargs="*", default=[2_000, 100_000])
    sizes = parser.parse_args().units
    os.environ.pop("PREFECT_API_URL", None)
    with tempfile.TemporaryDirectory() as scratch:
        execute("run", write_study(Path(scratch), 2_000), Path(scratch, "home"), direct=True)
        quick_commands(Path(scratch, "home"))
        for size in sizes:
            study = write_study(Path(scratch), size)
            for step in ("design", "run"):
                lifecycle(step, study, size)
