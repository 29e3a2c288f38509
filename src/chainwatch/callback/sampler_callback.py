"""What the callbacks for zeus and PyMC have in common."""

from chainwatch.callback.attachment.active_blocks import get_enclosing_session
from chainwatch.callback.monitored_fit import MonitoredFit
from chainwatch.callback.options import CallbackOptions, SessionOptions
from chainwatch.callback.session import SamplingSession
from chainwatch.common.log import logger
from chainwatch.common.options import select_options
from chainwatch.convergence.records import Problem
from chainwatch.convergence.report import Report
from chainwatch.monitor.config import MonitorOptions
from chainwatch.monitor.monitor import Monitor

_NEVER_CALLED = Problem(
    "never-called",
    "The sampler has not called this callback. PyMC calls none under DEMetropolis, nutpie or "
    "NumPyro: pass the result to chainwatch.check instead.",
)


class SamplerCallback:
    """A monitor that a sampler calls at each step. A second run replaces the first.

    Attributes
    ----------
    monitor : Monitor
        Holds the steps of the current run.
    """

    def __init__(self, options: CallbackOptions, has_independent_chains: bool) -> None:
        self.monitor = Monitor(
            **select_options(MonitorOptions, options), independent=has_independent_chains
        )
        self._session = SamplingSession(
            select_options(SessionOptions, options), get_enclosing_session()
        )
        self._fit = MonitoredFit(self._session, self.monitor)

    def report(self) -> Report:
        """Return the verdict on all draws so far."""
        report = self.monitor.report()
        if not self._fit.has_begun:
            logger.warning("%s", _NEVER_CALLED)
            return report.add_problem(_NEVER_CALLED)
        # No sampler tells its callback that it has taken the last step.
        self._fit.register_report(report)
        self._fit.publish_report(report)
        return report

    def _begin_run(self) -> None:
        self.monitor.reset_run()
        self._fit = MonitoredFit(self._session, self.monitor)
        self._fit.begin_call()
