"""From a verdict to its signal: confirm it, act on it, and see that no reset follows."""

import math
from collections.abc import Sequence
from enum import Enum, auto

from chainwatch.watcher.fit_tracker import FitTracker

# A script resets a finished burn-in within moments. So a verdict must last this long before a
# signal, and again after a stop file, which may itself have ended a burn-in.
CONFIRMATION_DELAY_SECONDS = 2.0
SETTLING_DELAY_SECONDS = 3.0


class StopAction:
    """One way to tell a sampler to stop."""

    confirmation_seconds = CONFIRMATION_DELAY_SECONDS
    settling_seconds = 0.0

    def observe_fit(self, tracker: FitTracker) -> None:
        """Take the state of the fit after a poll."""

    def request_stop(self, tracker: FitTracker) -> bool:
        """Act on a verified verdict. Returns False if that must be tried again."""
        return True

    def has_settled(self, seconds_since_stop: float) -> bool:
        return seconds_since_stop >= self.settling_seconds

    def cancel_stop(self) -> None:
        """The verdict that `request_stop` acted on no longer holds."""


class StopPhase(Enum):
    """How far the signal for the latest verdict has progressed."""

    UNDECIDED = auto()
    WITHHELD = auto()  # a run has not grown, so its file may be an earlier job's
    CONFIRMING = auto()
    SETTLING = auto()  # the actions are done
    DONE = auto()


class StopSequence:
    """The signal of one fit. Unless ``is_enabled``, nothing listens, and a verdict is final."""

    def __init__(
        self, tracker: FitTracker, actions: Sequence[StopAction], is_enabled: bool
    ) -> None:
        self.phase = StopPhase.UNDECIDED
        self.is_enabled = is_enabled
        self._tracker = tracker
        self._actions = actions
        self._verdict_key = self._get_verdict_key()
        self._advanced_runs: set[str] = set()
        self._confirmation_time = math.inf
        self._stop_time = math.inf

    @property
    def deadline(self) -> float:
        """When the current phase can end, if that depends on the time."""
        if self.phase is StopPhase.SETTLING:
            delays = (action.settling_seconds for action in self._actions)
            return self._stop_time + max(delays, default=0.0)
        return self._confirmation_time if self.phase is StopPhase.CONFIRMING else math.inf

    def advance_phase(self, now: float, is_ending: bool, is_closing: bool) -> None:
        """Take the next step after a poll.

        If ``is_ending``, no more steps are expected, so growth in any run suffices: the others may
        have ended before the watch began. If ``is_closing``, the watch itself must end now.
        """
        tracker = self._tracker
        if self._get_verdict_key() != self._verdict_key or not tracker.is_decided:
            self.cancel_signal()
        for action in self._actions:
            action.observe_fit(tracker)
        if not tracker.is_decided:
            return
        if not self.is_enabled:
            self.phase = StopPhase.DONE
        if self.phase not in (StopPhase.SETTLING, StopPhase.DONE):
            self._confirm_verdict(now, is_ending)
        if self.phase is StopPhase.SETTLING and not tracker.is_content_uncertain:
            seconds_since_stop = now - self._stop_time
            if is_closing or all(
                action.has_settled(seconds_since_stop) for action in self._actions
            ):
                self.phase = StopPhase.DONE

    def cancel_signal(self) -> None:
        if self.phase in (StopPhase.SETTLING, StopPhase.DONE):
            for action in self._actions:
                action.cancel_stop()
        self.phase = StopPhase.UNDECIDED
        self._verdict_key = self._get_verdict_key()
        self._advanced_runs = set()

    def _get_verdict_key(self) -> tuple[int, bool]:
        """A new run needs its own confirmation, as does one that converges after giving up."""
        return self._tracker.generation, self._tracker.report.converged

    def _confirm_verdict(self, now: float, is_ending: bool) -> None:
        tracker = self._tracker
        advanced_runs = tracker.growth.advanced_runs
        if advanced_runs != self._advanced_runs:
            self._advanced_runs = advanced_runs
            delays = (action.confirmation_seconds for action in self._actions)
            self._confirmation_time = now + min(delays, default=CONFIRMATION_DELAY_SECONDS)
        if not (advanced_runs >= tracker.runs.keys() or (advanced_runs and is_ending)):
            self.phase = StopPhase.WITHHELD
            return
        self.phase = StopPhase.CONFIRMING
        if now < self._confirmation_time:
            return
        if tracker.verified_time < self._confirmation_time:
            tracker.request_verification()
        elif tracker.is_content_uncertain:
            # The files must be verified again once they can be read.
            self._confirmation_time = now + CONFIRMATION_DELAY_SECONDS
        elif all(action.request_stop(tracker) for action in self._actions):
            tracker.record_signal()
            self.phase = StopPhase.SETTLING
            self._stop_time = now


def get_signalled_reason(tracker: FitTracker) -> str:
    """Return the ``stop_reason`` of a fit whose verdict calls for a stop."""
    return "converged" if tracker.report.converged else "gave_up"
