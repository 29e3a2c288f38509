"""Sample a target once, replay stopping rules on the chain, and score where each one stops."""

import math
from dataclasses import dataclass, replace

import emcee

import chainwatch
from support.reports import evaluate_chain
from support.targets.catalog import HEALTHY_TARGETS, PATHOLOGICAL_TARGETS
from support.targets.model_fits import BALL_START_FITS, PRIOR_START_FITS
from support.targets.target import is_wrong_stop, simulate_chain
from support.trials.diagnosis import is_diagnosis_correct
from support.trials.logs import suppress_log_warnings
from support.trials.peer_rules import PEER_RULES

CALIBRATION_TARGETS = HEALTHY_TARGETS | BALL_START_FITS | PRIOR_START_FITS | PATHOLOGICAL_TARGETS
RULE_NAMES = ("chainwatch", *PEER_RULES)


@dataclass(frozen=True)
class RuleOutcome:
    """What one stopping rule did on one run."""

    stop_step: int | None = None  # None if the rule never stopped
    burn_in: int = 0
    is_wrong: bool = False
    # The remaining fields are set for chainwatch's rule only.
    problem_kinds: frozenset[str] = frozenset()  # of every report during the run
    failed_checks: frozenset[str] = frozenset()  # consistency checks, once the criteria were met
    give_up_step: int | None = None  # where `give_up` would have ended the run
    forecast_ratio: float = math.nan  # the stop step as forecast half way, over the actual one
    is_diagnosed: bool | None = None  # None if the run stopped, or no cause is known


def run_calibration_trial(target_name, seed, rule_names=RULE_NAMES, max_steps=math.inf):
    """Return a `RuleOutcome` for each rule, by name."""
    target = CALIBRATION_TARGETS[target_name]
    target = replace(target, max_steps=min(target.max_steps, max_steps))
    # The steps before a restart were in the file before any rule's first check.
    start_step = target.restart.step if target.restart else 0
    outcomes = {}
    with suppress_log_warnings():
        if target_name not in PATHOLOGICAL_TARGETS and list(rule_names) == ["chainwatch"]:
            monitor = chainwatch.Monitor(**target.monitor_options)
            chain, log_prob = simulate_chain(target, seed, should_stop=monitor)
        else:
            chain, log_prob = simulate_chain(target, seed)
        for rule_name in rule_names:
            if rule_name == "chainwatch":
                outcome = _replay_monitor(target, chain, log_prob, start_step)
            elif stop := PEER_RULES[rule_name](chain, log_prob, start_step):
                outcome = RuleOutcome(stop.step, stop.burn_in)
            else:
                outcome = RuleOutcome()
            if outcome.stop_step:
                retained_draws = chain[outcome.burn_in : outcome.stop_step]
                outcome = replace(outcome, is_wrong=is_wrong_stop(target, retained_draws))
            outcomes[rule_name] = outcome
    return outcomes


def _is_display_step(step):
    """Whether a display would request a report: about four times for each doubling of the run."""
    return step % max(20, 2 ** (step.bit_length() - 3)) == 0


def _replay_monitor(target, chain, log_prob, start_step):
    monitor = chainwatch.Monitor(**target.monitor_options)
    monitor.extend(chain[:start_step], log_prob[:start_step])
    problem_kinds = set()
    failed_checks = set()
    give_up_step = None
    stop_step = None
    for step in range(start_step + 1, len(chain) + 1):
        is_check_step = step >= monitor.next_check_step
        if monitor(emcee.State(chain[step - 1], log_prob[step - 1])):
            stop_step = step
            break
        if give_up_step is None and is_check_step and monitor.is_persistently_blocked():
            give_up_step = step
        if is_check_step or _is_display_step(step):
            report = monitor.report()
            problem_kinds.update(problem.kind for problem in report.problems)
            if all(requirement.met for requirement in report.requirements if requirement.label):
                failed_checks.update(doubt.check for doubt in report.doubts)
    outcome = RuleOutcome(
        stop_step,
        problem_kinds=frozenset(problem_kinds),
        failed_checks=frozenset(failed_checks),
        give_up_step=give_up_step,
    )
    if stop_step is None:
        return replace(outcome, is_diagnosed=_is_diagnosis_stable(target, chain, log_prob))
    half_step = stop_step // 2
    half_report = evaluate_chain(chain[:half_step], log_prob[:half_step], **target.monitor_options)
    forecast_step = half_report.steps + (half_report.steps_left or 0)
    burn_in = monitor.report().burn_in
    return replace(outcome, burn_in=burn_in, forecast_ratio=forecast_step / stop_step)


def _is_diagnosis_stable(target, chain, log_prob):
    """Whether the diagnosis is correct at the end, and is not wrong at 50% or 75% of the run."""
    end_steps = [len(chain) * quarter_count // 4 for quarter_count in (2, 3, 4)]
    results = [is_diagnosis_correct(target, chain[:end], log_prob[:end]) for end in end_steps]
    if results[-1] is None:
        return None
    return False not in results
