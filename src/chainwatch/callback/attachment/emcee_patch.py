"""Route the calls of emcee's ``sample`` to the innermost block."""

import inspect
import sys
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import wraps

from emcee import EnsembleSampler, State

from chainwatch.callback.attachment.active_blocks import get_innermost_block
from chainwatch.callback.sample_arguments import InitialState, SampleArguments
from chainwatch.callback.storage.backends import recover_from_journal
from chainwatch.common.sampler_proxy import SamplerProxy


@contextmanager
def patch_emcee() -> Iterator[None]:
    """Replace ``EnsembleSampler.sample`` and ``run_mcmc`` within this block."""
    original_sample = EnsembleSampler.sample
    original_run_mcmc = EnsembleSampler.run_mcmc
    signature = inspect.signature(original_sample)

    @wraps(original_sample)
    def sample(*args: object, **kwargs: object) -> Generator[State]:
        keywords = dict(signature.bind(*args, **kwargs).arguments)
        sampler = keywords.pop("self")
        initial_state = keywords.pop("initial_state")
        arguments = SampleArguments(keywords)
        block = get_innermost_block()
        is_monitored = type(sampler) is SamplerProxy  # by `chainwatch.run` or `sample`
        is_refused_by_emcee = arguments.stores_steps and keywords.get("iterations", 1) is None
        if block is None or is_monitored or is_refused_by_emcee:
            states: Generator[State] = original_sample(*args, **kwargs)
            return states
        # emcee's own `run_mcmc` uses only the last state.
        yields_last_only = sys._getframe(1).f_code is original_run_mcmc.__code__
        if not yields_last_only:
            initial_state = recover_from_journal(sampler) or initial_state
        return block.iterate_states(
            sampler, original_sample, initial_state, arguments, yields_last_only
        )

    @wraps(original_run_mcmc)
    def run_mcmc(
        self: EnsembleSampler, initial_state: InitialState | None, nsteps: int, **kwargs: object
    ) -> State:
        initial_state = recover_from_journal(self) or initial_state
        return original_run_mcmc(self, initial_state, nsteps, **kwargs)

    EnsembleSampler.sample = sample
    EnsembleSampler.run_mcmc = run_mcmc
    try:
        yield
    finally:
        EnsembleSampler.sample = original_sample
        EnsembleSampler.run_mcmc = original_run_mcmc
