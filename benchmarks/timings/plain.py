"""The plain recipe. A virtual machine's speed drifts, so it is timed several times, and ratios are to its fastest."""

import json
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

CANDIDATES = 24  # a run's 36 candidates on 400 images, in units of one candidate on 600


@dataclass
class Plain:
    script: Path
    table: Path
    name: str
    times: dict = field(default_factory=lambda: {"run": [], "predict one": []})

    def measure(self):
        found = json.loads(subprocess.check_output([sys.executable, self.script, "speed", self.table]))
        self.times["run"].append(CANDIDATES * found["candidate_s"])
        self.times["predict one"].append(found["predict_ms"] / 1000)

    def over(self, job, seconds, more=""):
        """A ratio, as a function to call when all has been measured."""

        def ratio():
            times = min(self.times[job]) / seconds
            return f"{times:.{1 if times < 20 else 0}f}× plain{more}"

        return ratio
