"""Estimate ln Z of one saved chain with harmonic and with MCEvidence, for evidence_peers.py.

    PYTHON scripts/benchmarks/evidence_peers_worker.py CHAIN.npz

It runs in the peers' own environment, on Python 3.11, so it imports nothing from this project.
The imports are not timed.
"""

import argparse
import time
from functools import partial

import numpy as np


def import_mcevidence():
    import sklearn.metrics
    import sklearn.neighbors

    # MCEvidence imports this class from its former location.
    sklearn.neighbors.DistanceMetric = sklearn.metrics.DistanceMetric
    import MCEvidence

    return MCEvidence


def estimate_with_harmonic(harmonic, chain, log_prob):
    parameter_count = chain.shape[2]
    chains = harmonic.Chains(parameter_count)
    chains.add_chains_3d(
        np.ascontiguousarray(chain.swapaxes(0, 1)), np.ascontiguousarray(log_prob.swapaxes(0, 1))
    )
    training_chains, inference_chains = harmonic.utils.split_data(chains, training_proportion=0.5)
    model = harmonic.model.RQSplineModel(parameter_count, standardize=True, temperature=0.8)
    model.fit(training_chains.samples, epochs=20)
    evidence = harmonic.Evidence(inference_chains.nchains, model)
    evidence.add_chains(inference_chains)
    return -float(evidence.ln_evidence_inv)


def estimate_with_mcevidence(mcevidence, chain, log_prob):
    """MCEvidence takes distinct draws, each with its weight."""
    rows = np.column_stack([-log_prob.ravel(), chain.reshape(log_prob.size, -1)])
    distinct_rows, weights = np.unique(rows, axis=0, return_counts=True)
    table = np.column_stack([weights, distinct_rows])
    return mcevidence.MCEvidence([table], verbose=0, kmax=2).evidence()[0]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("path", metavar="CHAIN.npz", help="holds the arrays chain and log_prob")
    arrays = np.load(parser.parse_args().path)
    import harmonic

    estimators = {
        "harmonic": partial(estimate_with_harmonic, harmonic),
        "MCEvidence": partial(estimate_with_mcevidence, import_mcevidence()),
    }
    results = []
    for name, estimate in estimators.items():
        start_time = time.perf_counter()
        log_z = estimate(arrays["chain"], arrays["log_prob"])
        results.append(f"{name} {log_z:+.3f} in {time.perf_counter() - start_time:.2f} s")
    print(" | ".join(results))


if __name__ == "__main__":
    main()
