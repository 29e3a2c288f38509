"""ln Z and its error, against integrals that are known exactly."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import chainwatch
from support.posteriors import GAUSSIAN_BOUNDS, GAUSSIAN_LOG_Z, get_gaussian_chain
from support.synthetic import (
    generate_ar1_chain,
    generate_metropolis_table,
    write_cobaya,
    write_emcee,
)
from support.targets.integrals import EXACT_INTEGRALS, LOG_TWO_PI
from support.targets.posteriordb import load_posterior_integrals

CHAIN, LOG_PROB = get_gaussian_chain()
TWO_PI = 2 * np.pi
# Sampling these takes from seconds to minutes.
SLOW_INTEGRALS = ("ordered 4-D", "ordered 8-D", "ordered 3 of 20-D", "box 6-D")


def assert_accurate(result, expected_log_z):
    assert result.error < 0.08
    assert result.log_z == pytest.approx(expected_log_z, abs=min(0.1, 3 * result.error))


@pytest.fixture(scope="module")
def gaussian_evidence():
    return chainwatch.evidence(CHAIN, GAUSSIAN_BOUNDS, log_prob=LOG_PROB)


@pytest.fixture(scope="module")
def angle_sampler():
    return EXACT_INTEGRALS["narrow angle"].run_sampler(seed=2)


@pytest.mark.parametrize("name", [name for name in EXACT_INTEGRALS if name not in SLOW_INTEGRALS])
def test_evidence_matches_exact_integral(name):
    integral = EXACT_INTEGRALS[name]
    result = chainwatch.evidence(integral.run_sampler(seed=1), normalised=True)
    assert_accurate(result, integral.log_z)


@pytest.mark.parametrize("parameter_count", [4, 8])
def test_evidence_matches_exact_integral_of_ordered_parameters(parameter_count):
    chain, log_prob = generate_ar1_chain((600, 32, parameter_count), tau=5)
    result = chainwatch.evidence(np.sort(chain, axis=2), normalised=True, log_prob=log_prob)
    assert_accurate(result, EXACT_INTEGRALS[f"ordered {parameter_count}-D"].log_z)


@pytest.mark.usefixtures("public_data_directory")
@pytest.mark.parametrize("name", ["garch11", "eight_schools"])
def test_evidence_matches_posteriordb_reference(name):
    integral = load_posterior_integrals()[name]
    result = chainwatch.evidence(integral.run_sampler(seed=1), normalised=True)
    assert_accurate(result, integral.log_z)


def test_evidence_error_accounts_for_autocorrelation():
    z_scores = []
    for seed in range(16):
        chain, log_prob = generate_ar1_chain((700, 16, 2), tau=30, seed=seed)
        criteria = {"rhat": 1.1, "taus": 15, "ess": 100}
        result = chainwatch.evidence(chain, normalised=True, log_prob=log_prob, criteria=criteria)
        z_scores.append((result.log_z - LOG_TWO_PI) / result.error)
    assert 0.4 < np.sqrt(np.mean(np.square(z_scores))) < 1.2


def test_evidence_error_accounts_for_leak_into_hole():
    # With this many independent draws of a ring, the other errors are small.
    rng = np.random.default_rng(0)
    radii = np.sqrt(rng.uniform(0.25, 1, (1000, 32)))
    angles = rng.uniform(0, TWO_PI, radii.shape)
    chain = np.dstack([radii * np.cos(angles), radii * np.sin(angles)])
    result = chainwatch.evidence(chain, normalised=True, log_prob=np.zeros(radii.shape))
    assert abs(result.log_z - np.log(0.75 * np.pi)) < 2 * result.error < 0.08


def test_evidence_divides_by_volume_of_bounds(gaussian_evidence):
    assert_accurate(gaussian_evidence, GAUSSIAN_LOG_Z)


def test_evidence_matches_exact_integral_for_stretch_move(converged_chain):
    chain, log_prob = converged_chain
    assert_accurate(chainwatch.evidence(chain, GAUSSIAN_BOUNDS, log_prob=log_prob), GAUSSIAN_LOG_Z)


@pytest.mark.parametrize("path", ["run.h5", "transposed.npz"])
def test_evidence_of_file_equals_that_of_array(gaussian_evidence, path):
    write_emcee("run.h5", CHAIN, LOG_PROB)
    np.savez("transposed.npz", chain=CHAIN.swapaxes(0, 1), log_prob=LOG_PROB.T)
    assert chainwatch.evidence(path, bounds=GAUSSIAN_BOUNDS) == gaussian_evidence


def test_evidence_combines_bounds_with_normalised_priors(gaussian_evidence):
    result = chainwatch.evidence(CHAIN, {"p2": (-50, 50)}, normalised=True, log_prob=LOG_PROB)
    assert result.log_z == pytest.approx(gaussian_evidence.log_z + np.log(400))


def test_evidence_applies_bounds_of_vector_to_each_element(gaussian_evidence):
    bounds = {"x": (-10, 10), "y": (-50, 50)}
    result = chainwatch.evidence(CHAIN, bounds, log_prob=LOG_PROB, names=["x[0]", "x[1]", "y"])
    assert result == pytest.approx(gaussian_evidence)


def test_evidence_pools_runs_of_different_shapes():
    paths = [
        write_emcee("a.h5", *generate_ar1_chain((400, 20, 3), tau=5, seed=1)),
        write_emcee("b.h5", *generate_ar1_chain((500, 30, 3), tau=5, seed=2)),
    ]
    assert_accurate(chainwatch.evidence(paths, GAUSSIAN_BOUNDS), GAUSSIAN_LOG_Z)


def test_evidence_keeps_precision_for_large_offsets():
    result = chainwatch.evidence(CHAIN * 1e-4 + 2.45e6, normalised=True, log_prob=LOG_PROB - 1e7)
    assert_accurate(result, 1.5 * LOG_TWO_PI + 3 * np.log(1e-4) - 1e7)


@pytest.mark.parametrize("fixed_bounds", [{}, {"p3": (0, 100)}], ids=["unbounded", "bounded"])
def test_evidence_excludes_fixed_and_derived_parameters(gaussian_evidence, fixed_bounds):
    chain = np.insert(CHAIN, 3, 7.0, axis=2)
    derived = {"r": lambda values: values["p0"] ** 2 + values["p1"]}
    bounds = GAUSSIAN_BOUNDS | fixed_bounds
    result = chainwatch.evidence(chain, bounds, log_prob=LOG_PROB, derived=derived)
    assert result == gaussian_evidence


def test_evidence_ignores_skipped_walkers_in_negligible_mode():
    chain = CHAIN.copy()
    chain[:, :2, 0] += 9
    log_prob = LOG_PROB.copy()
    log_prob[:, :2] -= 60
    result = chainwatch.evidence(chain, GAUSSIAN_BOUNDS, log_prob=log_prob, skip_walkers=[0, 1])
    assert_accurate(result, GAUSSIAN_LOG_Z)


@pytest.mark.parametrize(
    "ends",
    [(0, 6.283), (-np.pi, np.pi), (-TWO_PI, TWO_PI)],
    ids=["rounded", "centred", "two-periods"],
)
def test_evidence_integrates_angle_over_one_period(angle_sampler, ends):
    result = chainwatch.evidence(angle_sampler, {"p0": ends}, normalised=True)
    assert_accurate(result, EXACT_INTEGRALS["narrow angle"].log_z - LOG_TWO_PI)


def test_evidence_leaves_chain_of_sampler_unchanged(angle_sampler):
    original_chain = angle_sampler.get_chain().copy()
    chainwatch.evidence(angle_sampler, normalised=True)
    np.testing.assert_array_equal(angle_sampler.get_chain(), original_chain)


def test_evidence_needs_bounds_for_angle_sampled_over_several_periods():
    chain = CHAIN * [0.3, 1, 1]
    chain[:, :, 0] += TWO_PI * (np.arange(32) % 3 - 1)
    options = {"periodic": {"p0": TWO_PI}, "normalised": True, "log_prob": LOG_PROB}
    with pytest.raises(ValueError, match="exceeds its period"):
        chainwatch.evidence(chain, **options)
    result = chainwatch.evidence(chain, {"p0": (-3 * np.pi, 3 * np.pi)}, **options)
    assert_accurate(result, LOG_TWO_PI / 2 + np.log(0.3))


def test_evidence_of_cobaya_chains_integrates_only_sampled_parameters():
    for index in range(1, 5):
        table = generate_metropolis_table(2500, seed=index)
        write_cobaya(f"run.{index}.txt", np.column_stack([table, table[:, 2] * table[:, 3]]))
    with pytest.raises(ValueError, match=r"updated\.yaml"):
        chainwatch.evidence("run", normalised=True)

    metadata_path = Path("run.updated.yaml")
    priors = "".join(f"  {name}:\n    prior: {{min: -9, max: 9}}\n" for name in ("x0", "x1"))
    metadata_path.write_text(f"params:\n{priors}  x2:\n    derived: true\n")
    result = chainwatch.evidence("run", normalised=True)
    assert_accurate(result, LOG_TWO_PI - 3)  # the files have a log-prior of -3

    metadata_path.write_text(f"params:\n{priors}  x2:\n")
    assert chainwatch.evidence("run", normalised=True) == result
    with pytest.raises(ValueError, match="Cobaya normalises"):
        chainwatch.evidence("run", {"x0": (-9, 9), "x1": (-9, 9)})


def test_evidence_of_public_cobaya_chains(public_data_directory):
    root = public_data_directory / "weighted" / "cb"
    result = chainwatch.evidence(root, normalised=True, criteria={"rhat": 1.05, "ess": 300})
    assert_accurate(result, -np.log(400))  # a normalised likelihood, in a box of 20 by 20


def test_evidence_memory_does_not_grow_with_run_length():
    peak_byte_counts = []
    for step_count in (40_000, 160_000):
        chain = np.random.default_rng(0).standard_normal((step_count, 32, 2))
        path = write_emcee(f"{step_count}.h5", chain, -0.5 * np.einsum("swp,swp->sw", chain, chain))
        tracemalloc.start()
        result = chainwatch.evidence(path, normalised=True)
        _, peak_byte_count = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert_accurate(result, LOG_TWO_PI)
        peak_byte_counts.append(peak_byte_count)
    assert peak_byte_counts[1] < 1.2 * peak_byte_counts[0]
