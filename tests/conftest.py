"""Lists what was skipped, once for each reason."""

from collections import defaultdict
from pathlib import Path


def pytest_terminal_summary(terminalreporter):
    suites = defaultdict(list)
    for report in terminalreporter.stats.get("skipped", []):
        _, _, reason = report.longrepr
        suites[reason.removeprefix("Skipped: ")].append(Path(report.location[0]).parent.name)
    for reason, names in sorted(suites.items()):
        where = ", ".join(sorted(set(names)))
        terminalreporter.line(f"SKIPPED {len(names)} in {where}: {reason}", yellow=True)
