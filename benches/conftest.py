"""Prints each module's `REPORT` after the run, and puts it in the docs if the run was whole."""

import pytest

_REPORTS = pytest.StashKey[list]()


def pytest_collection_finish(session):
    modules = dict.fromkeys(getattr(item, "module", None) for item in session.items)
    session.config.stash[_REPORTS] = [m.REPORT for m in modules if hasattr(m, "REPORT")]


def pytest_terminal_summary(terminalreporter, config):
    partial = config.getoption("keyword") or config.getoption("benchmark_disable")
    for report in config.stash.get(_REPORTS, []):
        terminalreporter.section(report.title)
        terminalreporter.write_line(report.text())
        if report.complete() and not partial:
            terminalreporter.write_line(f"Wrote {report.publish()}")
