"""The callback for zeus's ``run_mcmc``."""

from types import SimpleNamespace
from typing import Unpack

import numpy as np

from chainwatch.callback.options import CallbackOptions, reject_unknown_options
from chainwatch.callback.sampler_callback import SamplerCallback
from chainwatch.reporting.console import show_log
from chainwatch.stats.arrays import Floats


def zeus_callback(**options: Unpack[CallbackOptions]) -> ZeusCallback:
    """Create a callback that stops zeus once its run has converged.

    Parameters
    ----------
    timeout, give_up, stop, stop_file, status, quiet, on_report
        As for `attach`.
    names, criteria, params, skip_walkers, blobs, periodic, derived
        As for `Monitor`.

    Returns
    -------
    ZeusCallback
        Its ``report()`` returns the verdict on the steps so far.

    Examples
    --------
    >>> import zeus
    >>> sampler = zeus.EnsembleSampler(12, 2, lambda x: -0.5 * x @ x, verbose=False)
    >>> callback = chainwatch.zeus_callback(names=["m", "b"], quiet=True)
    >>> sampler.run_mcmc(np.random.randn(12, 2), 10_000, callbacks=[callback], progress=False)
    >>> callback.report().converged
    True
    """
    reject_unknown_options("zeus_callback", options)
    return ZeusCallback(options)


class ZeusCallback(SamplerCallback):
    """What `zeus_callback` returns."""

    def __init__(self, options: CallbackOptions) -> None:
        super().__init__(options, has_independent_chains=False)
        self._last_coords: Floats = np.empty(0)  # (1, walkers, parameters) once a step was added

    def __call__(self, iteration: int, chain: Floats, log_prob: Floats) -> bool:
        """Add the new steps of ``chain`` and ``log_prob``, and return whether zeus should stop."""
        # `iteration` restarts on resume and ignores thinning, so the chain's length is used.
        with show_log(self._session.is_quiet):
            if not (self._fit.has_begun and self._is_same_run(chain)):
                self._begin_run()
            first_step = self.monitor.steps
            if len(chain) == first_step:
                return False
            if len(chain) > first_step + 1 and not self._fit.has_failed:
                with self._fit.contain_errors():
                    self.monitor.extend(chain[first_step:-1], log_prob[first_step:-1])
            self._last_coords = chain[-1:].copy()
            last_state = SimpleNamespace(coords=chain[-1], log_prob=log_prob[-1])
            stop_reason = self._fit.add_step(last_state)
            if stop_reason:
                self._fit.finish_fit(stop_reason)
        return stop_reason is not None

    def _is_same_run(self, chain: Floats) -> bool:
        step_count = self.monitor.steps
        if step_count == 0:
            return True
        return np.array_equal(chain[step_count - 1 : step_count], self._last_coords)
