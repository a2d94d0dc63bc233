"""The hashes of outcome files, remembered so that a new day's ingestion does not read every earlier day again."""

import json
import time
from collections.abc import Sequence
from pathlib import Path

from netexp_core.errors import InputError

from .home import Experiment, sha256

SMALLEST = 2**20  # bytes; a smaller file is quicker to hash than to keep track of
SETTLED = 2 * 10**9  # nanoseconds; a file that changed more recently could change again within the clock's tick


def file_digests(experiment: Experiment, paths: Sequence[Path]) -> list[str]:
    """A file is taken to be unchanged while its size, its inode and both of its times of change are."""
    record = experiment.folder / "digests.json"
    known = json.loads(record.read_bytes()) if record.exists() else {}
    digests, remembered = [], {}
    for path in paths:
        try:
            status, started = path.stat(), time.time_ns()
            stamp = f"{path} {status.st_size} {status.st_ino} {status.st_mtime_ns} {status.st_ctime_ns}"
            digests.append(known.get(stamp) or sha256(path))
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}. Check the file and its permissions.") from None
        if status.st_size >= SMALLEST and started - status.st_ctime_ns > SETTLED:
            remembered[stamp] = digests[-1]
    if remembered != known:
        experiment.write(record, json.dumps(remembered))
    return digests
