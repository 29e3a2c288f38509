"""Every function that reads a run accepts every type of source."""

import emcee
import numpy as np
import pytest
import zeus

import chainwatch
from support.samplers import compute_gaussian_log_prob, create_gaussian_sampler, draw_initial_state
from support.synthetic import write_emcee, write_stan

STEP_COUNT = 60
# Each function's way to return the number of steps that it read.
STEP_COUNTERS = {
    "check": lambda source: chainwatch.check(source).steps,
    "watch": lambda source: list(chainwatch.watch(source, timeout=0))[-1].steps,
    "summary": lambda source: chainwatch.summary(source)["steps"],
    "samples": lambda source: chainwatch.samples(source).report.steps,
    "auto_burnin": lambda source: 2 * chainwatch.auto_burnin(source, factor=1e6),  # capped at half
    "plot": lambda source: chainwatch.plot(source).get_axes()[0].get_xlim()[1],
}


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sources")
    sampler = create_gaussian_sampler(12, 2)
    sampler.run_mcmc(draw_initial_state(sampler), STEP_COUNT)
    zeus_sampler = zeus.EnsembleSampler(
        12, 2, compute_gaussian_log_prob, vectorize=True, verbose=False
    )
    saver = zeus.callbacks.SaveProgressCallback(str(directory / "zeus.h5"), ncheck=20)
    initial_state = draw_initial_state(sampler)
    zeus_sampler.run_mcmc(initial_state, STEP_COUNT, callbacks=[saver], progress=False)
    chain = sampler.get_chain()
    path = write_emcee(directory / "a.h5", chain, sampler.get_log_prob())
    return {
        "emcee sampler": sampler,
        "memory backend": sampler.backend,
        "file backend": emcee.backends.HDFBackend(path),
        "emcee file": path,
        "zeus sampler": zeus_sampler,
        "zeus file": directory / "zeus.h5",
        "two samplers": [sampler, zeus_sampler],
        "array": chain,
        "nested lists": chain.tolist(),
        "stan file": write_stan(directory / "a.csv", chain[:, 0]),
    }


@pytest.fixture
def monitor(sources):
    monitor = chainwatch.Monitor()
    monitor.extend(np.array(sources["array"]))
    return monitor


@pytest.mark.parametrize("function_name", STEP_COUNTERS)
def test_function_reads_all_steps_of_each_source_type(sources, function_name):
    step_counts = {name: STEP_COUNTERS[function_name](source) for name, source in sources.items()}
    assert step_counts == dict.fromkeys(sources, STEP_COUNT)


@pytest.mark.parametrize("function_name", STEP_COUNTERS)
def test_function_refuses_number_as_source(function_name):
    with pytest.raises(ValueError, match="cannot read draws from a float"):
        STEP_COUNTERS[function_name](1.5)


@pytest.mark.parametrize("function_name", ["check", "plot"])
def test_function_that_needs_no_draws_accepts_monitor_without_options(monitor, function_name):
    assert STEP_COUNTERS[function_name](monitor) == STEP_COUNT
    with pytest.raises(ValueError, match="cannot apply names to a monitor"):
        getattr(chainwatch, function_name)(monitor, names=["a", "b"])


@pytest.mark.parametrize("function_name", ["watch", "summary", "samples", "auto_burnin"])
def test_function_that_needs_draws_refuses_monitor(monitor, function_name):
    with pytest.raises(ValueError, match="monitor or callback keeps no draws"):
        STEP_COUNTERS[function_name](monitor)


def test_summary_of_zeus_progress_file_equals_that_of_sampler(sources):
    assert chainwatch.summary(sources["zeus file"]) == chainwatch.summary(sources["zeus sampler"])
