"""Differential tests: the real daemon runs each generated config, and its behaviour must match the offline verdict."""

import os
import random
from collections import Counter

PASS = "pass"
FAIL = "fail"
INCONCLUSIVE = "inconclusive"
_BATCH_SIZE = 25


def make_seed_batches(in_ci, in_soak):
    """Return `in_ci` seeds in batches. GROUNDCREW_CONFIGS overrides that with FIRST:LAST, or 'all' for `in_soak`."""
    seed_range = os.environ.get("GROUNDCREW_CONFIGS", str(in_ci)).replace("all", str(in_soak))
    seeds = range(*map(int, seed_range.split(":")))
    return [seeds[start : start + _BATCH_SIZE] for start in range(0, len(seeds), _BATCH_SIZE)]


def classify_findings(findings, is_working):
    """Return the verdict of `findings`. A warning is a pass if the daemon `is_working`, and else inconclusive."""
    statuses = {finding.status for finding in findings}
    if "fail" in statuses:
        return FAIL
    is_uncertain = statuses & {"skip", "error"} or any(finding.uncertainty for finding in findings)
    return INCONCLUSIVE if is_uncertain or ("warn" in statuses and not is_working) else PASS


class VerdictSummary:
    def __init__(self, record_property):
        self.counts = Counter()
        self.mismatches = []
        self.record_property = record_property

    def add_result(self, seed, config_text, results):
        """Record one config. `results` maps each tested aspect to its findings and the daemon's failure, if any."""
        verdicts = {name: classify_findings(findings, not failure) for name, (findings, failure) in results.items()}
        self.counts[next(verdict for verdict in (INCONCLUSIVE, FAIL, PASS) if verdict in verdicts.values())] += 1
        for name in find_mismatches(results):
            findings, failure = results[name]
            lines = [f"seed {seed}, {name}: the verdict is {verdicts[name]}; the daemon's failure is: {failure}"]
            for finding in findings:
                if finding.status != "pass":
                    lines.append(f"{finding.status} {finding.id}: {finding.summary} {finding.observed}")
            self.mismatches.append("\n".join([*lines, config_text]))

    def assert_no_mismatches(self):
        self.record_property("verdicts", dict(self.counts))
        assert not self.mismatches, "\n\n".join(self.mismatches)
        assert self.counts[PASS], "the batch has no passing config"
        assert self.counts[FAIL], "the batch has no failing config"


def find_mismatches(results):
    """Return the names in `results` whose verdict contradicts the daemon's behaviour."""
    return [
        name
        for name, (findings, failure) in results.items()
        if classify_findings(findings, not failure) == (PASS if failure else FAIL)
    ]


class RandomGenerator:
    """Base class of the config generators. The order of its calls determines the config of each seed."""

    def __init__(self, seed):
        self.rng = random.Random(seed)

    def pick(self, choices):
        return self.rng.choice(choices)

    def is_drawn(self, probability):
        return self.rng.random() < probability

    def include_randomly(self, value, probability):
        """Return the string or list `value` with `probability`, and else an empty one."""
        return value if self.is_drawn(probability) else value[:0]
