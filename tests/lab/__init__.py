"""The test lab. Adds the collection to `sys.path`, because the demo and the benchmarks run without pytest."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "collections"))
