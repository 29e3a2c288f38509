"""Whether a fit that has converged may stop."""

from chainwatch.convergence.report import Report
from chainwatch.monitor.monitor import Monitor


class StopPolicy:
    """The policy of a caller that asked to stop on convergence. `attach` has a stricter one."""

    def __init__(self) -> None:
        # Once True, `allows_own_verdict` is False for the rest of the call, and need not be asked.
        self.is_own_verdict_refused = False

    def allows_own_verdict(self, monitor: Monitor) -> bool:
        """Return whether to stop now that ``monitor`` has converged."""
        return True

    def allows_watcher_verdict(self, monitor: Monitor) -> bool:
        """Return whether to obey a stop file that says the run has converged."""
        return True

    def explain_final_report(self, report: Report, monitor: Monitor) -> Report:
        """Return ``report``, with a problem added if this policy is why it has not converged."""
        return report
