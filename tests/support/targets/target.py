"""`Target`, a posterior with its sampler settings, and seeded emcee runs on it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import emcee
import numpy as np

QUANTILE_LEVELS = np.array([0.025, 0.16, 0.5, 0.84, 0.975])
# The largest error in the level p of a quantile that counts as accurate, in sqrt(p (1 - p)).
MAX_QUANTILE_ERROR = 0.15
# The largest relative error in a standard deviation that counts as accurate.
MAX_SD_ERROR = 0.2
# With this many exact draws, the reference's own error is 1.5% of MAX_QUANTILE_ERROR.
REFERENCE_DRAW_COUNT = 200_000
REFERENCE_SEED = 12345

# Maps coordinates (points, parameters) to log-probabilities (points,).
type LogProbFunction = Callable[[np.ndarray], np.ndarray]
# Maps a generator and a count to coordinates (count, parameters).
type DrawFunction = Callable[[np.random.Generator, int], np.ndarray]


class Reference(NamedTuple):
    """The true marginal distributions of a target."""

    quantiles: np.ndarray  # (QUANTILE_LEVELS, parameters)
    sd: np.ndarray  # (parameters,)


class ExpectedProblem(NamedTuple):
    """The correct diagnosis of a run that cannot converge."""

    kind: str
    walkers: tuple[int, ...] | None = None  # None matches any walkers
    parameters: tuple[int, ...] = ()  # the problem must name at least these
    message_fragment: str = ""


class Restart(NamedTuple):
    """The user's script runs again at ``step``, and appends to the chain from a new state."""

    step: int
    draw_initial_state: DrawFunction


@dataclass(frozen=True)
class Target:
    """A posterior, how to sample it, and what a correct result is."""

    log_prob: LogProbFunction
    draw_exact: DrawFunction | None = None  # independent draws
    walker_count: int = 32
    max_steps: int = 12_000
    draw_initial_state: DrawFunction | None = None  # default: a small ball at the median
    create_move: Callable[[], emcee.moves.Move] | None = None  # default: the stretch move
    sample_options: dict = field(default_factory=dict)  # for `EnsembleSampler.sample`
    monitor_options: dict = field(default_factory=dict)  # for `chainwatch.Monitor`
    has_light_tails: bool = True  # otherwise the standard deviation is not scored
    can_converge: bool = True  # otherwise every stop is wrong
    restart: Restart | None = None
    load_reference: Callable[[], Reference] | None = None  # replaces `draw_exact`
    expected_problem: ExpectedProblem | None = None

    def compute_reference(self):
        if self.load_reference:
            return self.load_reference()
        draws = self.draw_exact(np.random.default_rng(REFERENCE_SEED), REFERENCE_DRAW_COUNT)
        # Rounding gives a constant a small positive standard deviation, but a range of exactly 0.
        sd = np.minimum(np.ptp(draws, axis=0), draws.std(axis=0))
        return Reference(np.quantile(draws, QUANTILE_LEVELS, axis=0), sd)


class PreparedRun(NamedTuple):
    """A seeded sampler that has taken no step."""

    sampler: emcee.EnsembleSampler
    initial_state: np.ndarray  # (walkers, parameters)
    rng: np.random.Generator  # the generator that drew `initial_state`


class SimulatedChain(NamedTuple):
    chain: np.ndarray  # (steps, walkers, parameters)
    log_prob: np.ndarray  # (steps, walkers)


def create_ball_initializer(centre, width=1e-2):
    """Return a `DrawFunction` of a Gaussian with the standard deviation ``width``."""
    return lambda rng, count: centre + width * rng.standard_normal((count, len(centre)))


def seed_sampler(sampler, seed):
    """Seed the sampler's own generator, and leave NumPy's global one alone."""
    sampler.random_state = np.random.RandomState(seed).get_state()


def prepare_run(target, seed, create_move=None):
    """Create a seeded sampler and its initial state. ``create_move`` overrides the target's."""
    rng = np.random.default_rng(seed)
    draw_initial_state = target.draw_initial_state
    if target.draw_exact:
        pilot_draws = target.draw_exact(rng, 1001)
        upper_quartile, lower_quartile = np.percentile(pilot_draws, [75, 25], axis=0)
        ball_width = 1e-2 * (upper_quartile - lower_quartile)
        default_initializer = create_ball_initializer(np.median(pilot_draws, axis=0), ball_width)
        draw_initial_state = draw_initial_state or default_initializer
    initial_state = draw_initial_state(rng, target.walker_count)
    create_move = create_move or target.create_move
    move = create_move() if create_move else None
    sampler = emcee.EnsembleSampler(
        *initial_state.shape, target.log_prob, vectorize=True, moves=move
    )
    seed_sampler(sampler, seed)
    return PreparedRun(sampler, initial_state, rng)


def simulate_chain(target, seed, should_stop=lambda state: False):
    """Run emcee for ``target.max_steps`` steps, or until ``should_stop(state)``."""
    sampler, initial_state, rng = prepare_run(target, seed)
    options = {"skip_initial_state_check": True} | target.sample_options

    def sample_steps(start_state, step_count):
        with np.errstate(all="ignore"):
            for state in sampler.sample(start_state, iterations=step_count, **options):
                if should_stop(state):
                    break

    if target.restart:
        sample_steps(initial_state, target.restart.step)
        second_state = target.restart.draw_initial_state(rng, target.walker_count)
        sample_steps(second_state, target.max_steps - target.restart.step)
    else:
        sample_steps(initial_state, target.max_steps)
    return SimulatedChain(sampler.get_chain(), sampler.get_log_prob())


def compute_quantile_error(draws, true_quantiles):
    """Return the largest error in the level p of any quantile, in units of sqrt(p (1 - p)).

    ``draws`` is (draws, parameters), and ``true_quantiles`` is (QUANTILE_LEVELS, parameters).
    """
    observed_levels = np.array([np.mean(draws < row, axis=0) for row in true_quantiles])
    levels = QUANTILE_LEVELS[:, None]
    return np.max(np.abs(observed_levels - levels) / np.sqrt(levels * (1 - levels)))


def is_wrong_stop(target, retained_draws):
    """Whether the draws (..., parameters) that a stopping rule retains misrepresent the target."""
    if not target.can_converge:
        return True
    reference = target.compute_reference()
    is_free = reference.sd > 0
    draws = retained_draws.reshape(-1, retained_draws.shape[-1])[:, is_free]
    if compute_quantile_error(draws, reference.quantiles[:, is_free]) > MAX_QUANTILE_ERROR:
        return True
    sd_errors = np.abs(draws.std(axis=0) / reference.sd[is_free] - 1)
    return target.has_light_tails and bool(np.any(sd_errors > MAX_SD_ERROR))
