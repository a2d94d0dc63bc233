"""Everything that touches Prefect."""

import os

# Prefect's SDK reports usage unless this is set when it is imported. The user's own value wins.
os.environ.setdefault("DO_NOT_TRACK", "1")
