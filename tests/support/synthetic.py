"""Chains whose statistics are known exactly, and files that hold them, for tests and benchmarks."""

import emcee
import h5py
import numpy as np

OPTIMAL_PROPOSAL_SCALE = 2.4  # over sqrt(parameters), for Metropolis on a unit Gaussian
PROPOSAL_BATCH_SIZE = 200  # enough that one proposal of each batch is accepted
COBAYA_MINUS_LOG_PRIOR = 3.0  # of a flat prior; any constant would do
STAN_DEFAULT_WARM_UP = 1000
# The columns that NUTS writes after lp__, with values that indicate no problem.
STAN_SAMPLER_COLUMNS = {
    "accept_stat__": 0.9,
    "stepsize__": 0.5,
    "treedepth__": 2,
    "n_leapfrog__": 3,
    "divergent__": 0,
    "energy__": 1,
}

_STAN_HEADER = """\
# stan_version_major = 2
# method = sample (Default)
#   sample
#     num_samples = {sample_count}
#     num_warmup = {warm_up_count}
#     save_warmup = {saves_warm_up:d}
#     thin = {thin}
{column_names}
"""
_STAN_ADAPTATION_COMMENT = """\
# Adaptation terminated
# Step size = 0.5
# Diagonal elements of inverse mass matrix:
# {diagonal}
"""
_STAN_FOOTER = (
    "# \n"
    "#  Elapsed Time: 0.1 seconds (Warm-up)\n"
    "#   0.1 seconds (Sampling)\n"
    "#   0.2 seconds (Total)\n"
    "# \n"
)


def generate_ar1_chain(shape, tau=10.0, seed=0):
    """Return unit Gaussian AR(1) series (steps, walkers, parameters), and their log_prob."""
    lag_one_correlation = (tau - 1) / (tau + 1)
    chain = np.random.default_rng(seed).standard_normal(shape)
    chain[1:] *= np.sqrt(1 - lag_one_correlation**2)
    for step in range(1, len(chain)):
        chain[step] += lag_one_correlation * chain[step - 1]
    return chain, -0.5 * np.einsum("swp,swp->sw", chain, chain)


def write_emcee(path, chain, log_prob, **backend_options):
    """Create a file with emcee's own backend, store all steps in one write, and return ``path``."""
    backend = emcee.backends.HDFBackend(path, **backend_options)
    backend.reset(*chain.shape[1:])
    return append_emcee(path, chain, log_prob, backend.name)


def append_emcee(path, chain, log_prob, name="mcmc"):
    """Append steps to the group ``name`` of an emcee file, and return ``path``."""
    with h5py.File(path, "a") as file:
        group = file[name]
        start_step = group.attrs["iteration"]
        for dataset_name, values in (("chain", chain), ("log_prob", log_prob)):
            group[dataset_name].resize(start_step + len(values), axis=0)
            group[dataset_name][start_step:] = values
        group.attrs["iteration"] = start_step + len(chain)
    return path


def generate_metropolis_table(rows, dims=2, seed=0, start=0.0):
    """Return a Metropolis chain on a unit Gaussian. A row is a weight, -log_prob and a position."""
    rng = np.random.default_rng(seed)
    proposal_scale = OPTIMAL_PROPOSAL_SCALE / np.sqrt(dims)
    position = np.full(dims, start)
    table = []
    for _ in range(rows):
        proposals = position + proposal_scale * rng.standard_normal((PROPOSAL_BATCH_SIZE, dims))
        log_ratios = 0.5 * (position @ position - np.sum(proposals**2, axis=1))
        first_accepted_index = np.argmax(log_ratios > np.log(rng.random(PROPOSAL_BATCH_SIZE)))
        weight = first_accepted_index + 1
        table.append([weight, 0.5 * position @ position, *position])
        position = proposals[first_accepted_index]
    return np.array(table)


def write_cobaya(path, table, temperature=1):
    """Write a table from `generate_metropolis_table` as Cobaya does, and return ``path``."""
    minus_log_likelihood = table[:, 1]
    minus_log_prior = np.full(len(table), COBAYA_MINUS_LOG_PRIOR)
    columns = {
        "weight": table[:, 0],
        "minuslogpost": (minus_log_likelihood + minus_log_prior) / temperature,
        **{f"x{index}": values for index, values in enumerate(table[:, 2:].T)},
        "minuslogprior": minus_log_prior,
        "minuslogprior__0": minus_log_prior,
        "chi2": 2 * minus_log_likelihood,
        "chi2__like": 2 * minus_log_likelihood,
    }
    header = " ".join(f"{name:>13}" for name in columns)
    np.savetxt(path, np.column_stack(list(columns.values())), fmt="%15.8g", header=header)
    return path


def write_stan(path, draws, warm_up=0, thin=1, finished=True):
    """Write one chain (rows, parameters) as CmdStan does, and return ``path``.

    The first ``warm_up`` rows are saved warm-up. An unfinished file lacks the timing footer.
    """
    row_count, parameter_count = draws.shape
    parameter_names = [f"x.{index + 1}" for index in range(parameter_count)]
    log_prob = -0.5 * np.sum(draws**2, axis=1)
    sampler_columns = np.tile(list(STAN_SAMPLER_COLUMNS.values()), (row_count, 1))
    table = np.column_stack([log_prob, sampler_columns, draws])
    header = _STAN_HEADER.format(
        sample_count=(row_count - warm_up) * thin,
        # The fewest iterations that leave ``warm_up`` rows after thinning.
        warm_up_count=(warm_up - 1) * thin + 1 if warm_up else STAN_DEFAULT_WARM_UP,
        saves_warm_up=warm_up > 0,
        thin=thin,
        column_names=",".join(["lp__", *STAN_SAMPLER_COLUMNS, *parameter_names]),
    )
    with open(path, "w") as file:
        file.write(header)
        np.savetxt(file, table[:warm_up], fmt="%.8g", delimiter=",")
        file.write(_STAN_ADAPTATION_COMMENT.format(diagonal=", ".join(["1"] * parameter_count)))
        np.savetxt(file, table[warm_up:], fmt="%.8g", delimiter=",")
        if finished:
            file.write(_STAN_FOOTER)
    return path
