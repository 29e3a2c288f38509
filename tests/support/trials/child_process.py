"""Run a trial's writer in a child process."""

import multiprocessing
from contextlib import contextmanager

PROCESS_CONTEXT = multiprocessing.get_context("forkserver")
# Each child then starts with emcee and chainwatch already imported.
PROCESS_CONTEXT.set_forkserver_preload(["support.trials.signals"])


@contextmanager
def start_child_process(function, *arguments):
    """Yield a process that runs ``function(*arguments)``, and kill it on exit."""
    process = PROCESS_CONTEXT.Process(target=function, args=arguments)
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()
