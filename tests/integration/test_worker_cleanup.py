"""A job that is killed while it has a pool leaves nothing in the temporary directory."""

import os
import signal
from pathlib import Path

import pytest

from support.processes import run_cli, write_script

SCRIPT = """
    import multiprocessing, os, signal

    def run_fit(step_count):
        create_sampler().run_mcmc(p0, step_count)

    if __name__ == "__main__":
        with multiprocessing.get_context(sys.argv[1]).Pool(1) as pool:
            pool.map(run_fit, [5])
            os.kill(os.getpid(), signal.SIGTERM)
"""


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_sigterm_with_pool_leaves_no_temporary_file(start_method):
    temporary_directory = Path("tmp").resolve()
    temporary_directory.mkdir()
    environment = os.environ | {"TMPDIR": str(temporary_directory)}
    result = run_cli("run", write_script(SCRIPT), start_method, env=environment)
    assert result.returncode == -signal.SIGTERM
    assert list(temporary_directory.iterdir()) == []
