"""Decide which fit each of a script's calls belongs to. One backend is one fit."""

import os
from collections.abc import Callable
from contextlib import suppress

from chainwatch.callback.attachment.fit_tag import TAG_ATTRIBUTE, FitTag, read_tag
from chainwatch.callback.attachment.script_fit import ScriptFit
from chainwatch.callback.registry import FitEntry, generate_key
from chainwatch.callback.sample_arguments import InitialState, starts_from
from chainwatch.callback.sampler_call import SamplerCall
from chainwatch.callback.session import SamplingSession
from chainwatch.callback.storage.backends import get_backend_path
from chainwatch.callback.storage.file_writer import ConcurrentWriteError
from chainwatch.callback.storage.step_writer import StepWriter
from chainwatch.sources.samplers import Backend, Sampler

_LONG_FIT_STEP_COUNT = 1000  # a fit of this length is seldom continued once another has begun
_MAX_CALL_TIME = 2**63  # no later entry can replace one with this time


class FitMatcher:
    """Owns the open fits: those that a later call may continue.

    The key of a fit on a file is its absolute path and its group. Other keys are random.
    ``on_exclude`` is called with the key of a fit that no longer counts.
    """

    def __init__(
        self,
        session: SamplingSession,
        create_fit: Callable[[str, FitTag | None], ScriptFit],
        on_exclude: Callable[[str], None],
    ) -> None:
        self._session = session
        self._create_fit = create_fit
        self._on_exclude = on_exclude
        self._open_fits: dict[str, ScriptFit] = {}
        self._latest_call: SamplerCall | None = None

    @property
    def open_fits(self) -> list[ScriptFit]:
        return list(self._open_fits.values())

    def match_fit(
        self, sampler: Sampler, writer: StepWriter, initial_state: InitialState, stores_steps: bool
    ) -> ScriptFit:
        """Return the fit that a call continues, or else a new one."""
        if writer.step_count and not stores_steps:
            return self._create_uncounted_fit()
        backend = sampler.backend
        file_key = _get_file_key(backend)
        tag = read_tag(backend, self._session.registry.registry_id)
        if tag and file_key not in (None, tag.key):
            tag = None  # the backend has since been pointed at another file or group

        fit = self._open_fits.get(file_key or (tag.key if tag else ""))
        is_same_chain = fit and (file_key or fit.backend is backend)
        if fit and is_same_chain and stores_steps and fit.chain_end == writer.chain_end:
            return fit
        if file_key and writer.step_count and _starts_from_old_end(sampler, initial_state, fit):
            raise ConcurrentWriteError.for_backend(backend)

        self._exclude_predecessor(tag, initial_state)
        if file_key and not writer.step_count:
            self._preserve_overwritten_fit(file_key)
        self._close_inactive_fits(is_new_chain=not (tag or writer.step_count))
        key = file_key or generate_key()
        self._open_fits[key] = self._create_fit(key, tag if writer.step_count else None)
        return self._open_fits[key]

    def record_call(self, call: SamplerCall) -> bool:
        """Returns whether another fit has had a call since the previous one of this fit."""
        previous_call = self._latest_call
        self._latest_call = call
        if previous_call is None or not call.fit.has_begun:
            return False
        return previous_call.fit is not call.fit

    def release_fits(self) -> None:
        self._open_fits = {}
        self._latest_call = None

    def _create_uncounted_fit(self) -> ScriptFit:
        """For steps that are not stored, and so are no part of the chain in the backend."""
        key = generate_key()
        fit = self._create_fit(key, None)
        self._session.register_fit(key, FitEntry(_MAX_CALL_TIME, outcome=None))
        return fit

    def _exclude_predecessor(self, tag: FitTag | None, initial_state: InitialState) -> None:
        """A burn-in does not count as a fit, nor does a chain that a copy now continues."""
        latest_call = self._latest_call
        if tag:
            self._exclude_fit(tag.key, tag.call_time)
        elif latest_call and _was_burn_in(latest_call, initial_state):
            self._exclude_fit(latest_call.fit.key, latest_call.fit.call_time)

    def _exclude_fit(self, key: str, call_time: int) -> None:
        """It counts again if its own backend gets a call after ``call_time``."""
        self._session.register_fit(key, FitEntry(call_time + 1, outcome=None))
        self._open_fits.pop(key, None)
        self._on_exclude(key)

    def _preserve_overwritten_fit(self, file_key: str) -> None:
        """Another backend has reset the file for a new fit. The earlier fit still counts."""
        earlier_fit = self._open_fits.pop(file_key, None)
        if earlier_fit:
            earlier_fit.finish_fit()
        entry = self._session.registry.get_entry(file_key)
        if entry and entry.outcome:
            self._session.register_fit(generate_key(), entry)

    def _close_inactive_fits(self, is_new_chain: bool) -> None:
        """Finish the fits that seem to be over, and free their monitors, which may be large."""
        for key, fit in list(self._open_fits.items()):
            is_backend_freed = fit.backend is None
            if is_new_chain:
                is_over = is_backend_freed or fit.monitored.monitor.steps >= _LONG_FIT_STEP_COUNT
            else:
                is_on_file = os.path.isabs(key)  # so a new backend may continue it
                is_over = is_backend_freed and not is_on_file
            if is_over and not fit.is_sampling:
                self._open_fits.pop(key, None)
                # A worker's parent may send the chain to another worker.
                if not self._session.registry.is_in_worker:
                    fit.finish_fit()


def _get_file_key(backend: Backend) -> str | None:
    path = get_backend_path(backend)
    return f"{path}:{getattr(backend, 'name', '')}" if path else None


def _starts_from_old_end(
    sampler: Sampler, initial_state: InitialState, fit: ScriptFit | None
) -> bool:
    """Return whether a call starts from what was its file's last step, and no longer is."""
    if fit:
        known_coords = fit.last_coords
    elif TAG_ATTRIBUTE in vars(sampler.backend):
        known_coords = None
    else:
        known_coords = getattr(vars(sampler).get("_previous_state"), "coords", None)
    if not starts_from(initial_state, known_coords):
        return False
    return not starts_from(initial_state, sampler.get_last_sample().coords)


def _was_burn_in(call: SamplerCall, initial_state: InitialState) -> bool:
    """Return whether the chain of ``call`` was reset, and sampling continues from its end."""
    if call.last_state is None or not starts_from(initial_state, call.last_state.coords):
        return False
    with suppress(OSError, KeyError):  # its file or group may be gone
        return not call.writer.backend.iteration
    return False
