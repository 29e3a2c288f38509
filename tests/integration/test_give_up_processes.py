"""``--give-up`` ends a blocked run, and its watcher, with exit code 5."""

import pytest

from support.faulty_chains import add_outlier_walkers
from support.processes import CHAINWATCH, call_cli, run_cli, write_script
from support.reports import parse_last_json_line
from support.synthetic import write_emcee

# Walker 5 starts in a distant mode of negligible weight.
OUTLIER_SETUP = """
p0[5] += 1e3
def bimodal_log_prob(x):
    return np.logaddexp(log_prob(x), log_prob(x - 1e3) - 80)
"""


def test_run_command_gives_up_on_outlier_walker():
    script = write_script(
        OUTLIER_SETUP + "create_sampler(None, bimodal_log_prob).run_mcmc(p0, 30_000)"
    )
    result = run_cli("run", "--give-up", script)
    assert result.returncode == 5
    assert "gave_up" in result.stderr


@pytest.mark.parametrize("flags", [[], ["--each"]], ids=["one fit", "each"])
def test_watch_command_gives_up_on_outlier_walker(converged_chain, flags):
    path = write_emcee("a.h5", *add_outlier_walkers(converged_chain, [3], -40))
    result = call_cli("watch", path, "--give-up", "--json", "--timeout", 60, *flags)
    assert result.returncode == 5
    assert parse_last_json_line(result.stdout)["stop_reason"] == "gave_up"


def test_watcher_that_gives_up_stops_its_run(start_process):
    watcher = start_process(*CHAINWATCH, "watch", "a.h5", "--give-up", "--stop-file", "done")
    script = write_script(
        OUTLIER_SETUP + "create_sampler('a.h5', bimodal_log_prob).run_mcmc(p0, 10**6)"
    )
    assert run_cli("run", "--stop-file", "done", script).returncode == 5
    assert watcher.wait(60) == 5
