"""The sampler hooks refuse an option that they would not use."""

import pytest

import chainwatch
from support.samplers import create_gaussian_sampler, draw_initial_state


def enter_attach(**options):
    with chainwatch.attach(**options):
        pass


@pytest.mark.parametrize("name", ["independent", "warmed_up", "thin_by", "resume", "timout"])
@pytest.mark.parametrize("hook", [enter_attach, chainwatch.zeus_callback, chainwatch.pymc_callback])
def test_hook_refuses_unused_option(hook, name):
    with pytest.raises(TypeError, match=f"unexpected keyword argument '{name}'"):
        hook(**{name: True})


@pytest.mark.parametrize("name", ["independent", "discard", "timout"])
def test_run_refuses_unused_option_when_no_step_remains(name):
    sampler = create_gaussian_sampler()
    sampler.run_mcmc(draw_initial_state(sampler), 3)
    with pytest.raises(TypeError, match=f"run.. got an unexpected keyword argument '{name}'"):
        chainwatch.run(sampler, None, 3, **{name: True})


@pytest.mark.parametrize("name", ["names", "criteria", "status", "stop_file", "quiet"])
def test_sample_refuses_option_of_run_before_first_iteration(name):
    sampler = create_gaussian_sampler()
    with pytest.raises(TypeError, match=f"sample.. got an unexpected keyword argument '{name}'"):
        chainwatch.sample(sampler, draw_initial_state(sampler), **{name: None})


def test_run_names_option_that_conflicts_with_monitor():
    sampler = create_gaussian_sampler()
    with pytest.raises(ValueError, match="skip_walkers cannot be combined with monitor"):
        chainwatch.run(sampler, None, monitor=chainwatch.Monitor(), skip_walkers=[1])
