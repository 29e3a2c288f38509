"""The public interface: `attach`, and the `Attachment` that it yields."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Unpack

from chainwatch.callback.attachment.activation import activate_block
from chainwatch.callback.attachment.active_blocks import get_innermost_block
from chainwatch.callback.attachment.block import AttachedBlock, TimeoutBeforeReset
from chainwatch.callback.attachment.discard import Discard, ScriptTemplate
from chainwatch.callback.options import (
    CallbackOptions,
    SessionOptions,
    reject_unknown_options,
)
from chainwatch.callback.session import SamplingSession
from chainwatch.common.options import select_options
from chainwatch.convergence.report import Report
from chainwatch.monitor.config import MonitorOptions


class Attachment:
    """The verdicts on the fits of an `attach` block, during the block and after it."""

    def __init__(self, block: AttachedBlock) -> None:
        self._block = block

    @property
    def reports(self) -> list[Report]:
        """The latest report on each fit, in the order of their latest calls."""
        return self._block.collect_reports()

    def report(self) -> Report:
        """Return the report on the fit that was sampled last. It has no steps if there is none."""
        reports = self.reports
        return reports[-1] if reports else self._block.template.monitor.report()


@contextmanager
def attach(
    *, discard: Discard = None, steer: bool = False, **options: Unpack[CallbackOptions]
) -> Iterator[Attachment]:
    """Monitor every call of emcee's ``sample`` and ``run_mcmc`` within a ``with`` block.

    This includes calls by libraries, and by worker processes that start within the block. A call
    takes all of its steps unless an argument here allows an earlier end.

    Parameters
    ----------
    discard : int or "auto", optional
        The number of steps that the analysis discards, or ``"auto"`` if it uses the estimated
        burn-in. A call then ends once the remaining steps have converged. This asserts that
        nothing depends on the step count, as do the criteria ``min_burn_in`` and ``min_steps``.
    steer : bool, default False
        Replace the samplers' moves by proposals that are fitted to each run.
    timeout : float or str, optional
        Seconds from the start of the block, or a time such as ``"90m"`` or ``"23:30:00"``. A step
        that would end after it is not begun.
    give_up : bool, default False
        End a call once more steps are unlikely to remove a blocking problem.
    stop : bool, default True
        If False, only report: nothing but ``timeout`` ends a call early.
    stop_file : path, optional
        End a call when this file is written. A watcher's verdict then replaces the run's own.
    status : path, optional
        Keep the latest report in this file, as JSON.
    quiet : bool, default False
        Print no log lines.
    on_report : callable, optional
        Called with each new `Report`, at most four times a second, and with each final one.
    names, criteria, params, skip_walkers, blobs, periodic, derived
        As for `Monitor`.

    Yields
    ------
    Attachment
        ``report()`` returns the report on the last fit, and ``reports`` has one for each fit.

    Examples
    --------
    >>> sampler = emcee.EnsembleSampler(32, 2, lambda x: -0.5 * x @ x)
    >>> with chainwatch.attach(discard=200, quiet=True) as attachment:
    ...     state = sampler.run_mcmc(np.random.randn(32, 2), 100_000)
    >>> attachment.report().converged
    True
    """
    block = create_block(discard, steer, options)
    with enter_block(block):
        yield Attachment(block)


def create_block(discard: Discard, steer: bool, options: CallbackOptions) -> AttachedBlock:
    """Validate the arguments of `attach`. An enclosing block's ``discard`` is the default."""
    reject_unknown_options("attach", options)
    enclosing = get_innermost_block()
    default_discard = enclosing.template.discard if enclosing else None
    template = ScriptTemplate.from_options(
        select_options(MonitorOptions, options), discard, default_discard
    )
    enclosing_session = enclosing.session if enclosing else None
    session = SamplingSession(select_options(SessionOptions, options), enclosing_session, steer)
    return AttachedBlock(session, template)


@contextmanager
def enter_block(block: AttachedBlock) -> Iterator[None]:
    """Activate ``block``, and close it at the end, whether the script succeeds or fails."""
    with activate_block(block), suppress(TimeoutBeforeReset), closing(block):
        try:
            yield
        except (Exception, SystemExit) as error:
            is_success = isinstance(error, SystemExit) and not error.code
            if not is_success:
                block.handle_script_error(error)
            raise
