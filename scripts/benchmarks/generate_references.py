"""Recompute the reference posteriors of the model fits, in about five minutes.

    python scripts/benchmarks/generate_references.py

The fits have no exact answers, so a long run of 256 walkers with `DEMove` serves as one.
It overwrites tests/support/targets/references.json, unless --output names another file.
"""

import json
from pathlib import Path

import emcee
import numpy as np

from harness import create_parser
from support.targets.model_fits import MODEL_FITS, REFERENCES_PATH
from support.targets.target import QUANTILE_LEVELS, Reference, seed_sampler

WALKER_COUNT = 256
STEP_COUNT = 9000
BURN_IN_STEPS = 2000


def compute_reference(fit):
    initial_state = fit.draw_near_truth(np.random.default_rng(0), WALKER_COUNT)
    sampler = emcee.EnsembleSampler(
        *initial_state.shape, fit.compute_log_prob, vectorize=True, moves=emcee.moves.DEMove()
    )
    seed_sampler(sampler, 0)
    sampler.run_mcmc(initial_state, STEP_COUNT)
    draws = sampler.get_chain(discard=BURN_IN_STEPS, flat=True)
    return Reference(np.quantile(draws, QUANTILE_LEVELS, axis=0), draws.std(axis=0))


def main():
    parser = create_parser(__doc__)
    parser.add_argument("--output", type=Path, default=REFERENCES_PATH, help="the file to write")
    arguments = parser.parse_args()
    lines = []
    for name, fit in MODEL_FITS.items():
        reference = compute_reference(fit)
        values = [reference.quantiles.tolist(), reference.sd.tolist()]
        lines.append(f"{json.dumps(name)}: {json.dumps(values)}")
    arguments.output.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
