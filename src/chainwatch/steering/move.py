"""The steered move, which emcee calls in place of the sampler's own moves.

A run passes through up to three phases:

1. Scattered walkers search for modes (``mode_search``). A small ball skips this phase.
2. The ensemble expands, with proposals from a quadratic that is fitted to log_prob.
3. It samples, with proposals from a mixture that is refitted after each epoch (``epochs``).

Each proposal is a function of the stored chain and of one `SteeringState`. A run that is resumed
therefore gives the same chain as a continuous one.
"""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
from emcee import State
from emcee.model import Model
from emcee.moves import Move

from chainwatch.accumulator.adaptation import Adaptation
from chainwatch.common.sampler_proxy import Sampler
from chainwatch.stats.arrays import Bools, Floats
from chainwatch.steering import mode_search
from chainwatch.steering.epochs import end_epoch
from chainwatch.steering.extent import compute_extent, expand_extent
from chainwatch.steering.history import StepHistory
from chainwatch.steering.metropolis import Candidates, create_null_candidates, update_ensemble
from chainwatch.steering.proposal import MixtureProposal
from chainwatch.steering.proposal_fit import (
    DEGENERATE_FIT_ERRORS,
    count_expansion_steps,
    fit_laplace_proposal,
    fit_posterior_proposal,
)
from chainwatch.steering.state import restore_state
from chainwatch.steering.tolerant_model import Blobs, compute_tolerant_log_prob

MIN_WALKER_COUNT = 4  # a differential step needs two walkers in the other half

# The fraction of proposals that are independent draws follows their acceptance, within limits.
_INDEPENDENT_FRACTION_PER_ACCEPTANCE = 3
_MIN_INDEPENDENT_FRACTION = 0.15
_MAX_INDEPENDENT_FRACTION = 0.92
_MAX_INDEPENDENT_FRACTION_IN_HOLD = 0.7  # only the other kernels can explore an uncovered tail
_CRANK_NICOLSON_FRACTION = 0.4  # of the remaining proposals; the local kernels make the rest
_CRANK_NICOLSON_STEP_RANGE = (0.1, 0.7)  # a step size of 1 would be an independent draw

# The moving average of the acceptance spans this many moves, plus a fifth of the kept steps.
_MIN_ACCEPTANCE_WINDOW = 2
_ACCEPTANCE_WINDOW_DIVISOR = 5

# Times the extent's width. Warped tails reach values at which a model may never return.
_MAX_CANDIDATE_DISTANCE = 10


class _MovePlan(NamedTuple):
    """The candidates of one move, and the kernel of each walker."""

    candidates: Candidates
    is_independent: Bools
    is_local: Bools  # these walkers' candidates are yet to be drawn


class SteeredMove(Move):  # type: ignore[misc]  # emcee has no types
    """Continues a chain of ``step_count`` steps, for which steering recorded ``stored``.

    Before sampling, pass the chain's steps from `step_count` on to `observe_step`, and call
    `bind_sampler`. Then pass each new step too. ``periods`` maps the index of each periodic
    parameter to its period.
    """

    def __init__(self, stored: Adaptation, step_count: int, periods: Mapping[int, float]) -> None:
        self._periods = periods
        self._state = restore_state(stored, step_count)
        self._history = StepHistory(self._state.start_step, self._state.fit_step)
        self._sampler: Sampler = None
        self._moves_per_step = 1
        self._proposal: MixtureProposal | None = None
        self._ascent_proposal: mode_search.AscentProposal | None = None
        self._proposal_fit_step = self._state.start_step  # the fit_step of these two proposals

    @property
    def step_count(self) -> int:
        """The index of the next step that `observe_step` expects."""
        return self._history.step_count

    def bind_sampler(self, sampler: Sampler, moves_per_step: int) -> None:
        """Set the sampler whose model to evaluate, and its thinning, for a call of ``sample``."""
        self._sampler = sampler
        self._moves_per_step = moves_per_step

    def observe_step(self, coords: Floats, log_prob: Floats) -> None:
        """Record the next step of the chain."""
        self._history.append_step(coords, log_prob)

    def get_adaptation(self) -> Adaptation:
        """Return the record to store with the chain."""
        return self._state.to_adaptation()

    def propose(self, model: Model, ensemble: State) -> tuple[State, Bools]:
        """Make one move, as emcee requires. Return ``ensemble``, and which walkers have moved."""
        state = self._state
        with np.errstate(all="ignore"):
            self._adapt_to_chain(ensemble)
            plan = self._plan_move(ensemble.coords, model.random)
        if self.step_count >= state.hold_until_step:
            state.hold_until_step = 0

        evaluate_model = partial(self._evaluate_model, model, ensemble.coords)
        is_accepted, log_prob = update_ensemble(
            ensemble, plan.candidates, plan.is_local, evaluate_model, model.random
        )

        if plan.is_independent.any():
            kept_step_count = self.step_count - state.burn_in
            window = _MIN_ACCEPTANCE_WINDOW + kept_step_count / _ACCEPTANCE_WINDOW_DIVISOR
            acceptance = is_accepted[plan.is_independent].mean()
            state.acceptance += (acceptance - state.acceptance) / window
        state.extent[:] = expand_extent(
            state.extent, plan.candidates.coords, log_prob, ensemble.log_prob
        )
        return ensemble, is_accepted

    def _adapt_to_chain(self, ensemble: State) -> None:
        state = self._state
        if not state.has_started:
            parameter_count = ensemble.coords.shape[1]
            state.is_searching_modes = mode_search.is_ensemble_scattered(
                ensemble.log_prob, parameter_count
            )
            state.extent = compute_extent(ensemble.coords)
            state.fit_extent = state.extent.copy()
        self._refresh_proposal()  # a resumed run has yet to rebuild that of its current epoch
        if self.step_count >= state.next_fit_step:
            end_epoch(state, self._history, self._proposal, self._moves_per_step)
            self._refresh_proposal()

    def _refresh_proposal(self) -> None:
        """Fit the proposal to the steps before ``fit_step``, unless that is already done."""
        state = self._state
        if self._proposal_fit_step == state.fit_step:
            return
        self._proposal_fit_step = state.fit_step
        self._proposal = None
        self._history.thin_rows(state.fit_step)
        rows = self._history.get_rows_before(state.fit_step)
        move_count = (state.fit_step - state.start_step) * self._moves_per_step
        with suppress(*DEGENERATE_FIT_ERRORS):
            if not state.is_searching_modes:
                self._proposal = self._fit_proposal(rows)
            elif move_count >= mode_search.SHORT_STEP_MOVE_COUNT:
                self._ascent_proposal = mode_search.AscentProposal(rows, self._periods)

    def _fit_proposal(self, rows: Floats) -> MixtureProposal | None:
        state = self._state
        history = self._history
        expansion_step_count = count_expansion_steps(history.walker_count, history.parameter_count)
        if state.fit_step - max(state.burn_in, state.start_step) < expansion_step_count:
            return fit_laplace_proposal(rows[-expansion_step_count:], self._periods)
        kept_row_count = len(rows) - history.get_row_index(state.burn_in - 1)
        return fit_posterior_proposal(rows, kept_row_count, state.fit_extent, self._periods)

    def _plan_move(self, coords: Floats, rng: np.random.RandomState) -> _MovePlan:
        uniform_draws = rng.rand(len(coords))  # in every phase: seeded chains depend on it
        no_walkers = np.zeros(len(coords), bool)
        if self._state.is_searching_modes:
            if self._ascent_proposal:
                candidates = self._ascent_proposal.draw_candidates(coords, rng)
            else:
                candidates = mode_search.draw_short_steps(coords, rng)
            return _MovePlan(candidates, is_independent=no_walkers, is_local=no_walkers)

        candidates = create_null_candidates(coords)
        if self._proposal is None:
            return _MovePlan(candidates, is_independent=no_walkers, is_local=~no_walkers)

        independent_fraction = self._choose_independent_fraction()
        crank_nicolson_fraction = _CRANK_NICOLSON_FRACTION * (1 - independent_fraction)
        is_independent = uniform_draws < independent_fraction
        uses_mixture = uniform_draws < independent_fraction + crank_nicolson_fraction
        step_sizes = rng.uniform(*_CRANK_NICOLSON_STEP_RANGE, len(coords))
        step_sizes[is_independent] = 1
        drawn = self._proposal.draw_candidates(coords[uses_mixture], step_sizes[uses_mixture], rng)
        candidates.coords[uses_mixture] = drawn.coords
        candidates.log_hastings_factors[uses_mixture] = drawn.log_hastings_factors
        if self._proposal.posterior:
            candidates.coords[uses_mixture & self._is_too_distant(candidates.coords)] = np.nan
        return _MovePlan(candidates, is_independent, is_local=~uses_mixture)

    def _choose_independent_fraction(self) -> float:
        state = self._state
        max_fraction = _MAX_INDEPENDENT_FRACTION
        if state.hold_until_step > state.next_fit_step:
            max_fraction = _MAX_INDEPENDENT_FRACTION_IN_HOLD
        fraction = _INDEPENDENT_FRACTION_PER_ACCEPTANCE * state.acceptance
        return min(max(fraction, _MIN_INDEPENDENT_FRACTION), max_fraction)

    def _is_too_distant(self, coords: Floats) -> Bools:
        lower_bounds, upper_bounds = self._state.fit_extent
        max_distances = _MAX_CANDIDATE_DISTANCE * (upper_bounds - lower_bounds)
        return np.asarray(np.any(np.abs(coords - lower_bounds) > max_distances, axis=1))

    def _evaluate_model(
        self, model: Model, walker_coords: Floats, coords: Floats
    ) -> tuple[Floats, Blobs]:
        """Return log_prob and blobs at ``coords``, tolerating failures outside the posterior.

        After any other failure emcee repeats the call, and raises as it would without steering.
        """
        log_prob, blobs, is_failed = compute_tolerant_log_prob(self._sampler, coords)
        if not is_failed.any():
            return log_prob, blobs
        if self._proposal and self._proposal.has_mass_at(coords[is_failed]):
            log_prob, blobs = model.compute_log_prob_fn(coords)
        elif is_failed.all():
            model.compute_log_prob_fn(walker_coords[:1])  # raises if the model now fails everywhere
        self._state.failed_call_count += int(is_failed.sum())
        return log_prob, blobs
