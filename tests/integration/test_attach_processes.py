"""What only a separate interpreter shows of `attach` and ``chainwatch run``."""

import pickle
import subprocess
from pathlib import Path

import chainwatch
from support.emcee_runs import (
    CHAIN_PATH,
    STATIONARY_STATE,
    create_fast_sampler,
    read_stored_step_count,
)
from support.processes import PYTHON, run_cli, write_script

PRINT_ARGUMENTS = """
    sampler = create_sampler()
    sampler.run_mcmc(p0, 10)
    print(__name__, sys.argv[1:], sampler.iteration)
"""


def test_run_command_executes_package_as_main_module():
    Path("package").mkdir()
    write_script(PRINT_ARGUMENTS, "package/__main__.py")
    assert run_cli("run", "-m", "package", "-x").stdout == "__main__ ['-x'] 10\n"


def test_run_command_executes_console_script_on_path(monkeypatch):
    Path("bin").mkdir()
    command_path = Path(write_script(PRINT_ARGUMENTS, "bin/fitter"))
    command_path.write_text(f"#!{PYTHON}\n{command_path.read_text()}")
    command_path.chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("bin").resolve()), prepend=":")
    assert run_cli("run", "fitter", "-x").stdout == "__main__ ['-x'] 10\n"


def test_pickled_backend_loads_without_importing_chainwatch():
    sampler = create_fast_sampler()
    with chainwatch.attach():
        sampler.run_mcmc(STATIONARY_STATE, 20)
    code = "import pickle, sys; pickle.load(sys.stdin.buffer); print('chainwatch' in sys.modules)"
    output = subprocess.check_output([PYTHON, "-c", code], input=pickle.dumps(sampler.backend))
    assert output == b"False\n"


def test_run_and_attach_work_without_posix_only_functions():
    script = write_script(f"""
        import multiprocessing, os, signal, subprocess

        for name in ("pread", "pwrite", "posix_fadvise", "register_at_fork", "fork", "getuid"):
            delattr(os, name)
        for name in ("SIGHUP", "SIGUSR1", "SIGUSR2", "SIGQUIT", "SIGALRM", "pthread_sigmask"):
            delattr(signal, name)
        sys.modules["fcntl"] = None

        import chainwatch

        chainwatch.run(create_sampler("{CHAIN_PATH}"), p0, 50)
        with chainwatch.attach():
            create_sampler("{CHAIN_PATH}").run_mcmc(None, 50)
    """)
    subprocess.run([PYTHON, script], check=True, capture_output=True)
    assert read_stored_step_count() == 100
