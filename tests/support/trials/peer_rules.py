"""Stopping rules in common use, replayed on a finished chain to compare them with chainwatch's.

Each takes the chain (steps, walkers, parameters), its log_prob and the number of steps that precede
its first check. It returns a `Stop`, or None if it never stops.
"""

from typing import NamedTuple

import numpy as np

import chainwatch
from chainwatch.stats.autocorr import compute_emcee_tau

CHECK_INTERVAL = 100  # steps, as in emcee's tutorial and zeus's callbacks
TUTORIAL_MIN_TAUS = 100
TUTORIAL_MAX_TAU_CHANGE = 0.01  # relative, between consecutive checks
MAX_RHAT = 1.01


class Stop(NamedTuple):
    step: int
    burn_in: int


def _get_first_check_step(start_step):
    return CHECK_INTERVAL * (start_step // CHECK_INTERVAL + 1)


def _compute_taus(chain):
    """Return emcee's estimates, to within rounding, in a fraction of its time."""
    with np.errstate(all="ignore"):
        return np.array([compute_emcee_tau(draws) for draws in chain.T])


def _is_tau_stable(chain, step, taus):
    if step <= CHECK_INTERVAL:
        return False
    previous_taus = _compute_taus(chain[: step - CHECK_INTERVAL])
    return np.all(np.abs(previous_taus - taus) < TUTORIAL_MAX_TAU_CHANGE * taus)


def replay_tutorial_rule(chain, log_prob, start_step):
    """The rule of emcee's tutorial: over 100 tau, and tau changed by under 1%. Burn-in is 2 tau."""
    step = _get_first_check_step(start_step)
    slowest_index = 0
    while step <= len(chain):
        # One slow parameter is enough to fail a check, and costs far less than all of them.
        taus = _compute_taus(chain[:step, :, slowest_index : slowest_index + 1])
        if TUTORIAL_MIN_TAUS * taus[0] < step:
            taus = _compute_taus(chain[:step])
            slowest_index = taus.argmax()
        if np.all(TUTORIAL_MIN_TAUS * taus < step):
            if _is_tau_stable(chain, step, taus):
                return Stop(step, burn_in=int(2 * taus.max()))
            step += CHECK_INTERVAL
            continue
        # Skip the checks that cannot pass unless tau falls by a fifth, but at most double the step.
        next_step = 2 * step
        if np.isfinite(taus).all():
            next_step = min(0.8 * TUTORIAL_MIN_TAUS * taus.max(), next_step)
        step += CHECK_INTERVAL * max(1, int(next_step - step) // CHECK_INTERVAL)
    return None


def replay_zeus_rule(chain, log_prob, start_step):
    """Two zeus callbacks at their defaults, which discard half. Every 100 steps, then 5%."""
    import zeus

    def is_satisfied(callback, step):
        with np.errstate(all="ignore"):
            previous_step = step - CHECK_INTERVAL
            if previous_step > 0:  # each callback compares with its previous check
                callback(previous_step, chain[:previous_step], log_prob[:previous_step])
            return callback(step, chain[:step], log_prob[:step])

    callback_types = (zeus.callbacks.SplitRCallback, zeus.callbacks.AutocorrelationCallback)
    step = _get_first_check_step(start_step)
    while step <= len(chain):
        if all(is_satisfied(callback_type(), step) for callback_type in callback_types):
            return Stop(step, burn_in=step // 2)
        step += CHECK_INTERVAL * max(1, step // (20 * CHECK_INTERVAL))
    return None


def replay_rhat_rule(chain, log_prob, start_step):
    """Walker-group R-hat under 1.01 after a burn-in of 3 tau. Every 100 steps, then every 5%."""
    step = _get_first_check_step(start_step)
    while step <= len(chain):
        burn_in = chainwatch.auto_burnin(chain[:step])
        if np.all(chainwatch.walker_group_rhat(chain[burn_in:step]) < MAX_RHAT):
            return Stop(step, burn_in)
        step += max(CHECK_INTERVAL, step // 20)
    return None


PEER_RULES = {"tutorial": replay_tutorial_rule, "zeus": replay_zeus_rule, "R-hat": replay_rhat_rule}
