"""`run` and `sample`: sample with emcee until the run has converged."""

import inspect
from collections.abc import Generator, Mapping
from contextlib import closing, suppress
from typing import Unpack

from emcee import EnsembleSampler, State

from chainwatch.callback.attachment.active_blocks import get_enclosing_session
from chainwatch.callback.monitored_fit import MonitoredFit
from chainwatch.callback.options import (
    LIMIT_OPTION_NAMES,
    SESSION_OPTION_NAMES,
    LimitOptions,
    RunOptions,
    SampleOptions,
    SessionOptions,
)
from chainwatch.callback.sample_arguments import InitialState, SampleArguments, starts_from
from chainwatch.callback.sampler_call import SamplerCall
from chainwatch.callback.session import SamplingSession
from chainwatch.callback.storage.backends import create_step_writer, recover_from_journal
from chainwatch.common.errors import InputError
from chainwatch.common.options import select_options
from chainwatch.convergence.report import Report
from chainwatch.monitor.config import MONITOR_OPTION_NAMES, MonitorOptions
from chainwatch.monitor.monitor import Monitor
from chainwatch.reporting.console import show_log

_STEP_COUNT_LIMIT = 2**63  # HDF5 and numpy count steps in 64 bits


def run(
    sampler: EnsembleSampler,
    initial_state: InitialState | None = None,
    max_steps: int = 100_000,
    *,
    monitor: Monitor | None = None,
    resume: bool = False,
    steer: bool = False,
    **options: Unpack[RunOptions],
) -> Report:
    """Run an emcee sampler until it converges, and log its progress to stderr.

    Unless it is steered, the chain is the one that plain emcee gives, bit for bit. Afterwards,
    also after an exception, ``sampler.run_mcmc(None, n)`` continues it.

    Parameters
    ----------
    sampler : emcee.EnsembleSampler
    initial_state : emcee.State or array of shape (walkers, parameters), optional
        Where the walkers start. The default is to continue the stored chain.
    max_steps : int, default 100_000
        The limit on the chain's length, including the steps that are already stored.
    monitor : Monitor, optional
        Evaluates the steps. The default is a new one.
    resume : bool, default False
        Use ``initial_state`` only if no steps are stored.
    steer : bool, default False
        Replace the sampler's moves by proposals that are fitted to the run.
    timeout : float or str, optional
        Seconds, or a time such as ``"90m"`` or ``"23:30:00"``. A step that would end after it is
        not begun.
    give_up : bool, default False
        Stop once more steps are unlikely to remove a blocking problem.
    stop, stop_file, status, quiet, on_report
        As for `attach`.
    names, criteria, params, skip_walkers, blobs, periodic, derived
        As for `Monitor`. They cannot be combined with ``monitor``.
    thin_by, store, tune, skip_initial_state_check, progress, progress_kwargs
        Passed to ``sampler.sample``.

    Returns
    -------
    Report
        The final report. Check ``converged``, as ``max_steps`` and ``timeout`` also end a run.

    Examples
    --------
    >>> sampler = emcee.EnsembleSampler(32, 2, lambda x: -0.5 * x @ x)
    >>> report = chainwatch.run(sampler, np.random.randn(32, 2), names=["m", "b"], quiet=True)
    >>> report.converged
    True
    """
    arguments = _get_sample_arguments(
        "run", sampler, options, SESSION_OPTION_NAMES | MONITOR_OPTION_NAMES
    )
    monitor_options = select_options(MonitorOptions, options)
    for name, value in monitor_options.items():
        if monitor and value is not None and value is not False:
            raise InputError(f"{name} cannot be combined with monitor: pass it to the Monitor")
    session = SamplingSession(
        select_options(SessionOptions, options), get_enclosing_session(), steer
    )
    fit = MonitoredFit(session, monitor or Monitor(**monitor_options))
    with show_log(session.is_quiet):
        call, start = _prepare_call(sampler, fit, arguments, initial_state, max_steps, resume)
        # A subclass's `sample` is the user's code, which must find each of its states stored.
        yields_last_only = type(sampler).sample is EnsembleSampler.sample
        for _ in _iterate_states(call, start, yields_last_only):
            pass
    return fit.monitor.report()


def sample(
    sampler: EnsembleSampler,
    initial_state: InitialState | None = None,
    max_steps: int = 100_000,
    *,
    monitor: Monitor | None = None,
    resume: bool = False,
    steer: bool = False,
    **options: Unpack[SampleOptions],
) -> Generator[State]:
    """Yield the states of ``sampler.sample`` until the run has converged.

    This is `run` as a loop. It prints nothing unless logging is configured.

    Parameters
    ----------
    sampler : emcee.EnsembleSampler
    initial_state : emcee.State or array of shape (walkers, parameters), optional
        Where the walkers start. The default is to continue the stored chain.
    max_steps : int, default 100_000
        The limit on the chain's length, including the steps that are already stored.
    monitor : Monitor, optional
        Evaluates the steps, beginning with the stored ones. Pass one to set names or criteria, or
        to get a report.
    resume : bool, default False
        Use ``initial_state`` only if no steps are stored.
    steer : bool, default False
        Replace the sampler's moves by proposals that are fitted to the run.
    timeout, give_up
        As for `run`.
    thin_by, store, tune, skip_initial_state_check, progress, progress_kwargs
        Passed to ``sampler.sample``.

    Yields
    ------
    emcee.State
        Each state, after it has been stored.

    Examples
    --------
    >>> sampler = emcee.EnsembleSampler(32, 2, lambda x: -0.5 * x @ x)
    >>> monitor = chainwatch.Monitor()
    >>> for state in chainwatch.sample(sampler, np.random.randn(32, 2), monitor=monitor):
    ...     pass
    >>> monitor.report().converged
    True
    """
    arguments = _get_sample_arguments("sample", sampler, options, LIMIT_OPTION_NAMES)
    limits = select_options(LimitOptions, options)
    session = SamplingSession(
        select_options(SessionOptions, limits), get_enclosing_session(), steer
    )
    fit = MonitoredFit(session, monitor or Monitor())
    call, start = _prepare_call(sampler, fit, arguments, initial_state, max_steps, resume)
    return _iterate_states(call, start, yields_last_only=False)


def _get_sample_arguments(
    function_name: str,
    sampler: EnsembleSampler,
    options: Mapping[str, object],
    own_names: frozenset[str],
) -> SampleArguments:
    """Return the options that are not in ``own_names``. ``sampler.sample`` must accept them."""
    keywords = {name: value for name, value in options.items() if name not in own_names}
    if "iterations" in keywords or keywords.get("thin") is not None:
        raise TypeError("use max_steps instead of iterations, and thin_by instead of thin")
    try:
        inspect.signature(sampler.sample).bind_partial(**keywords)
    except TypeError as error:
        raise TypeError(f"{function_name}() {error}") from None
    return SampleArguments(keywords)


def _prepare_call(
    sampler: EnsembleSampler,
    fit: MonitoredFit,
    arguments: SampleArguments,
    initial_state: InitialState | None,
    max_steps: int,
    resume: bool,
) -> tuple[SamplerCall, State]:
    """Refuse a bad call before any step is taken. Returns the call, and its first state."""
    if not 0 <= max_steps < _STEP_COUNT_LIMIT or max_steps != int(max_steps):
        raise InputError(f"max_steps must be an integer from 0 to 2**63 - 1, not {max_steps!r}")
    recover_from_journal(sampler)
    writer = create_step_writer(sampler.backend)
    stored_step_count = writer.step_count if arguments.stores_steps else 0
    last_state = _get_last_state(sampler)

    if initial_state is None or (resume and (stored_step_count or fit.monitor.steps)):
        if last_state is None:
            raise InputError("initial_state is required, as the sampler has no steps to continue")
        initial_state = last_state
        # emcee's check is meant for a user's start. A fixed parameter would fail it.
        arguments.keywords.setdefault("skip_initial_state_check", True)
    elif (
        stored_step_count
        and last_state is not None
        and not starts_from(initial_state, last_state.coords)
    ):
        raise InputError(
            f"the sampler already holds {stored_step_count} steps, and initial_state would append "
            "a second start to them: pass resume=True to continue, or call sampler.reset() first"
        )

    call = SamplerCall(sampler, writer, fit, arguments)
    call.prepare_fit()
    arguments.keywords["iterations"] = max(0, int(max_steps) - fit.monitor.steps)
    start = State(initial_state, copy=True)
    if start.random_state is None:
        start.random_state = sampler.random_state
    return call, start


def _iterate_states(call: SamplerCall, start: State, yields_last_only: bool) -> Generator[State]:
    """However this ends, it leaves the sampler so that ``run_mcmc(None, n)`` continues."""
    sampler = call.sampler
    monitor = call.fit.monitor
    stop_options = call.fit.session.stop_options
    call.fit.begin_call()
    if getattr(sampler, "_previous_state", None) is None:
        sampler._previous_state = start
    has_given_up = False
    try:
        has_converged = monitor.steps > 0 and monitor.run_check().converged
        has_given_up = stop_options.gives_up and monitor.is_persistently_blocked()
        if has_given_up or (has_converged and stop_options.stops_on_own_verdict):
            return
        with closing(call.iterate_states(type(sampler).sample, start, yields_last_only)) as states:
            for state in states:
                sampler._previous_state = state
                yield state
    finally:
        if call.stop_reason in ("interrupted", "error"):
            _restore_previous_state(call)
        call.fit.finish_fit("gave_up" if has_given_up else call.stop_reason)


def _restore_previous_state(call: SamplerCall) -> None:
    """Prefer the last stored step, as an exception may have left half of the walkers moved."""
    if call.last_state is None:
        return
    call.sampler._previous_state = call.last_state
    if call.arguments.stores_steps:
        with suppress(AttributeError, OSError):  # as when no step could be stored
            call.sampler._previous_state = call.sampler.get_last_sample()


def _get_last_state(sampler: EnsembleSampler) -> State | None:
    """Return the state to continue from. The sampler's copy has digits that float32 rows lack."""
    own_state = getattr(sampler, "_previous_state", None)
    if not sampler.iteration:
        return own_state
    stored_state = sampler.get_last_sample()
    if own_state is not None and starts_from(own_state, stored_state.coords):
        return own_state
    return stored_state
