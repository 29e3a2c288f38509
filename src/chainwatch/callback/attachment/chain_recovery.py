"""Save the chains of a script that fails after chainwatch has shortened them."""

import os
from collections.abc import Mapping

import numpy as np
from emcee import State
from emcee.backends import HDFBackend

from chainwatch.callback.outcome import StopReason
from chainwatch.callback.registry import FitEntry
from chainwatch.callback.sampler_call import SamplerCall
from chainwatch.callback.storage.backends import get_backend_path
from chainwatch.callback.storage.file_writer import FileWriter
from chainwatch.common.log import logger
from chainwatch.monitor.evaluator import FitEvaluator
from chainwatch.sources.samplers import Backend

_MAX_RETAINED_BYTES = 256 * 2**20  # of shortened chains, besides the latest
_BYTES_PER_VALUE = 8
_STOP_DESCRIPTIONS: dict[StopReason, str] = {
    "converged": "on convergence, as --discard, --min-burn-in or --min-steps allows. If the script "
    "depends on the step count, remove those options, or raise --min-steps",
    "timeout": "at the timeout",
    "stop_file": "as the stop file requested",
    "gave_up": "as more steps were unlikely to make it converge",
}


class ChainRecovery:
    """Keeps shortened chains in memory, since the script's own references end with its frames."""

    def __init__(self) -> None:
        self._last_calls: dict[str, SamplerCall] = {}  # by the fit's key, the oldest first

    def retain_chain(self, call: SamplerCall) -> None:
        """Retain the chain of ``call``, and release the oldest ones beyond the memory limit."""
        self.release_chain(call.fit.key)
        byte_count = 0
        for key, earlier_call in reversed(list(self._last_calls.items())):
            byte_count += _estimate_chain_bytes(earlier_call)
            if byte_count > _MAX_RETAINED_BYTES:
                self.release_chain(key)
        self._last_calls[call.fit.key] = call

    def release_chain(self, key: str) -> None:
        self._last_calls.pop(key, None)

    def release_all_chains(self) -> None:
        self._last_calls = {}

    def save_chains(self, error: BaseException, entries: Mapping[str, FitEntry]) -> None:
        """Save the retained chains of ``entries``, and note on ``error`` why the last is short."""
        for key, call in self._last_calls.items():
            if key in entries:
                _save_chain(call.writer.backend, call.fit.monitor.evaluator)
        for entry in reversed(list(entries.values())):
            if entry.early_stop_reason and entry.report:
                note = (
                    "The chain is shorter than the script requested: chainwatch ended it at step "
                    f"{entry.report.steps}, {_STOP_DESCRIPTIONS[entry.early_stop_reason]}."
                )
                error.add_note(note)
                logger.warning("%s", note)
                return


def _estimate_chain_bytes(call: SamplerCall) -> int:
    values_per_step = int(call.sampler.nwalkers * (call.sampler.ndim + 1))
    return _BYTES_PER_VALUE * values_per_step * call.writer.step_count


def _save_chain(backend: Backend, evaluator: FitEvaluator) -> None:
    """Log where the chain is. One in memory goes to a new emcee file in the working directory."""
    try:
        path = get_backend_path(backend)
        if path is None and backend.iteration:
            path = os.path.abspath(f"chain-{os.urandom(4).hex()}.h5")
            _write_chain_file(backend, evaluator, path)
    except Exception as error:  # it must not hide the script's own error
        logger.error("the chain could not be saved: %s", error)
        return
    if path:
        logger.warning("the chain is saved in %s", path)


def _write_chain_file(backend: Backend, evaluator: FitEvaluator, path: str) -> None:
    chain = backend.get_chain()
    log_prob = backend.get_log_prob()
    blobs = backend.get_blobs()
    if blobs is not None and blobs.dtype.hasobject:
        logger.warning("the blobs are not saved, as HDF5 cannot hold Python objects")
        blobs = None

    file_backend = HDFBackend(path, dtype=chain.dtype)
    file_backend.reset(*backend.shape)
    writer = FileWriter(file_backend)
    if evaluator.step_count:
        writer.store_options(evaluator.config.to_stored_options(evaluator.selection.layout))
    if evaluator.adaptation.move_state:
        writer.store_adaptation(lambda: evaluator.adaptation)

    # A backend has only each walker's total of acceptances, so the first step carries them all.
    accepted = np.asarray(backend.accepted)
    writer.grow(len(chain), None)
    with writer.buffer_steps():
        for step, coords in enumerate(chain):
            step_blobs = None if blobs is None else blobs[step]
            state = State(coords, log_prob[step], step_blobs, backend.random_state)
            writer.save_step(state, accepted if step == 0 else np.zeros_like(accepted))
    writer.close()
