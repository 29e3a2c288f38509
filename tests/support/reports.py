"""Compute, find and parse reports."""

import json

import chainwatch

UNREACHABLE_CRITERIA = chainwatch.Criteria(ess=1e9)


def evaluate_chain(chain, log_prob=None, **options):
    monitor = chainwatch.Monitor(**options)
    monitor.extend(chain, log_prob)
    return monitor.report()


def get_problem_kinds(report):
    return [problem.kind for problem in report.problems]


def find_first_report(reports, condition):
    """Advance a watcher to the first report that meets ``condition``."""
    return next(report for report in reports if condition(report))


def parse_strict_json(line):
    def reject_constant(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(line, parse_constant=reject_constant)


def parse_last_json_line(text):
    """Return the last line's record. Every line must be strict JSON."""
    return [parse_strict_json(line) for line in text.splitlines()][-1]
