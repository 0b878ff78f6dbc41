from collections import Counter, defaultdict

from tests.integration.differential import INCONCLUSIVE

_MAX_INCONCLUSIVE_SHARE = 0.05
_MIN_SAMPLE_SIZE = 500
_verdict_counts = defaultdict(Counter)


def pytest_runtest_logreport(report):
    """Add the verdicts in `report` to the totals of its differential test, across all workers."""
    if report.when != "call":
        return
    test_name = report.nodeid.partition("[")[0].rpartition("::")[2]
    for name, counts in report.user_properties:
        if name == "verdicts":
            _verdict_counts[test_name].update(counts)


def pytest_sessionfinish(session):
    for counts in _verdict_counts.values():
        if counts.total() >= _MIN_SAMPLE_SIZE and counts[INCONCLUSIVE] > _MAX_INCONCLUSIVE_SHARE * counts.total():
            session.exitstatus = 1


def pytest_terminal_summary(terminalreporter):
    for name, counts in sorted(_verdict_counts.items()):
        shares = [f"{count} {verdict} ({count / counts.total():.1%})" for verdict, count in sorted(counts.items())]
        terminalreporter.write_line(f"{name}: {', '.join(shares)}")
