"""The options of a run stay with its chain until a reset."""

import pickle

import emcee
import numpy as np
import pytest

import chainwatch
from support.samplers import create_gaussian_sampler, draw_initial_state
from support.simulation import Simulation

RELAXED_CRITERIA = chainwatch.Criteria(rhat=1.1, taus=5, ess=100, min_burn_in=50)
NUMERIC_NAMES = ["1", "2", "0"]  # each is also the index of another parameter


@pytest.fixture(autouse=True)
def simulation(monkeypatch):
    return Simulation(monkeypatch)


@pytest.fixture(params=["memory", "file"])
def sampler(request):
    backend = emcee.backends.HDFBackend("a.h5") if request.param == "file" else None
    return create_gaussian_sampler(backend=backend)


def run_with_options(sampler, step_count=10, **options):
    options = {"names": ["w", "k", "c"], "periodic": {"w": 360}} | options
    return chainwatch.run(sampler, draw_initial_state(sampler), step_count, quiet=True, **options)


def copy_backend(sampler):
    return pickle.loads(pickle.dumps(sampler.backend))


def test_names_and_periods_apply_to_sampler_backend_and_pickle(sampler):
    run_with_options(sampler)
    for source in (sampler, sampler.backend, copy_backend(sampler)):
        report = chainwatch.check(source)
        assert report.names == ("w", "k", "c")
        assert report.periodic == {"w": 360}
        assert report.stored_choices == ()


def test_stored_period_follows_parameter_that_is_renamed(sampler):
    run_with_options(sampler)
    assert chainwatch.check(sampler, names=["a", "b", "c"]).periodic == {"a": 360}


def test_empty_periodic_option_overrides_stored_periods(sampler):
    run_with_options(sampler)
    assert chainwatch.check(sampler, periodic={}).periodic == {}


@pytest.mark.parametrize("name", NUMERIC_NAMES)
def test_numeric_name_in_params_is_not_an_index(sampler, name):
    report = run_with_options(sampler, names=NUMERIC_NAMES, params=[name], periodic={})
    assert report.names == (name,)
    assert chainwatch.check(sampler).names == (name,)
    assert chainwatch.check(copy_backend(sampler)).names == (name,)


@pytest.mark.parametrize("name", NUMERIC_NAMES)
def test_numeric_name_in_periodic_is_not_an_index(sampler, name):
    report = run_with_options(sampler, names=NUMERIC_NAMES, periodic={name: 360})
    assert report.periodic == {name: 360}
    assert chainwatch.check(sampler).periodic == {name: 360}
    assert chainwatch.check(copy_backend(sampler)).periodic == {name: 360}


@pytest.fixture
def relaxed_sampler(sampler):
    options = {"criteria": RELAXED_CRITERIA, "skip_walkers": [3], "params": ["w", "c"]}
    run_with_options(sampler, 120, **options)
    return sampler


def test_stored_criteria_and_exclusions_are_applied_and_shown(relaxed_sampler, caplog):
    report = chainwatch.check(relaxed_sampler)
    assert report.criteria == RELAXED_CRITERIA
    assert report.skipped_walkers == (3,)
    assert report.names == ("w", "c")
    summary = chainwatch.summary(relaxed_sampler)
    caplog.clear()
    assert chainwatch.samples(relaxed_sampler).report.burn_in >= 50
    for text in (str(report), str(summary), summary.to_latex().replace("\\", ""), caplog.text):
        assert "ess=100" in text
        assert "min_burn_in=50" in text
        assert "skip_walkers=" in text


def test_explicit_options_override_stored_ones_except_unset_min_burn_in(relaxed_sampler):
    options = {"criteria": chainwatch.Criteria(), "skip_walkers": [], "params": [0, 1, 2]}
    report = chainwatch.check(relaxed_sampler, **options)
    assert report.criteria.ess == 1000
    assert report.skipped_walkers == ()
    assert report.names == ("w", "k", "c")
    assert report.stored_choices == ("min_burn_in=50",)
    assert chainwatch.summary(relaxed_sampler, burn_in=30)["burn_in"] == 30


def test_resumed_run_merges_new_options_with_stored_ones(sampler):
    run_with_options(sampler, skip_walkers=[3])
    criteria = chainwatch.Criteria(ess=4000)
    report = chainwatch.run(sampler, None, 20, criteria=criteria, params=["w"], quiet=True)
    assert report.steps > 10
    assert report.names == ("w",)
    assert report.skipped_walkers == (3,)
    with chainwatch.attach() as attachment:
        sampler.run_mcmc(None, 5)
    for later_report in (attachment.report(), chainwatch.check(sampler)):
        assert later_report.periodic == {"w": 360}
        assert later_report.criteria.ess == 4000


def test_reset_removes_stored_options(sampler):
    run_with_options(sampler, skip_walkers=[3])
    state = sampler.get_last_sample()
    sampler.reset()
    sampler.run_mcmc(state, 5)
    report = chainwatch.check(sampler)
    assert report.names == ("p0", "p1", "p2")
    assert report.periodic == {}
    assert report.skipped_walkers == ()


def test_derived_functions_are_stored_only_in_memory(sampler):
    derived = {"r": lambda values: values["k"] + values["c"]}
    run_with_options(sampler, derived=derived, params=["w", "r"])
    is_file = isinstance(sampler.backend, emcee.backends.HDFBackend)
    assert chainwatch.samples(sampler).names == (("w",) if is_file else ("w", "r"))
    assert chainwatch.check(copy_backend(sampler)).names == ("w",)


def test_each_run_keeps_its_own_skipped_walkers():
    samplers = [create_gaussian_sampler(seed=seed) for seed in range(2)]
    for seed, skipped_walkers in enumerate([[], [0, 1, 2]]):
        initial_state = draw_initial_state(samplers[seed], seed)
        chainwatch.run(samplers[seed], initial_state, 30, skip_walkers=skipped_walkers, quiet=True)
    draws = chainwatch.samples(samplers, burn_in=0, thin=1)
    assert len(np.asarray(draws)) == 30 * (32 + 29)


def test_attach_evaluates_all_of_later_sampler_that_options_do_not_match(sampler, caplog):
    sampler.run_mcmc(draw_initial_state(sampler), 10)
    with chainwatch.attach(names=["m", "b"]) as attachment:
        matching_sampler = create_gaussian_sampler(parameter_count=2)
        matching_sampler.run_mcmc(draw_initial_state(matching_sampler), 10)
        sampler.run_mcmc(None, 10)
    assert [report.names for report in attachment.reports] == [("m", "b"), ("p0", "p1", "p2")]
    assert [report.steps for report in attachment.reports] == [10, 20]
    assert "2 names for 3 parameters" in caplog.text
