"""Put a block in force: in this process, and in the workers that it starts."""

import multiprocessing
import os
import pickle
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from chainwatch.callback.attachment.active_blocks import active_blocks, get_innermost_block
from chainwatch.callback.attachment.block import AttachedBlock
from chainwatch.callback.attachment.discard import ScriptTemplate
from chainwatch.callback.attachment.emcee_patch import patch_emcee
from chainwatch.callback.session import SamplingSession
from chainwatch.common.log import logger
from chainwatch.reporting.console import show_log

_worker_lifetime = ExitStack()  # never closed: a spawned worker stays in its block until it exits


@contextmanager
def activate_block(block: AttachedBlock) -> Iterator[None]:
    with show_log(block.session.is_quiet), ExitStack() as stack:
        if not active_blocks:
            stack.enter_context(patch_emcee())
            # multiprocessing pickles these settings for each new process, as does joblib.
            process_settings = vars(multiprocessing.current_process())["_config"]
            process_settings[__name__] = _WorkerActivator()
            stack.callback(process_settings.pop, __name__, None)
        active_blocks.append(block)
        stack.callback(active_blocks.remove, block)
        yield


class _WorkerActivator:
    """Unpickling this activates the innermost block. A forked worker inherits that anyway."""

    def __reduce__(self) -> tuple[Callable[..., _WorkerActivator], tuple[object, ...]]:
        block = get_innermost_block()
        if block is None:
            return _WorkerActivator, ()
        _share_registries()
        try:
            pickled_template = pickle.dumps(block.template)
        except Exception:  # a lambda for a derived quantity must not stop the worker
            pickled_template = b""
        return _activate_in_worker, (block.session, pickled_template)


def _activate_in_worker(session: SamplingSession, pickled_template: bytes) -> _WorkerActivator:
    try:
        block = AttachedBlock(session, pickle.loads(pickled_template))
    except Exception:
        error = RuntimeError("a spawned worker needs functions in derived that can be pickled")
        block = AttachedBlock(session, ScriptTemplate.from_options({}), error)
    _worker_lifetime.enter_context(activate_block(block))
    return _WorkerActivator()


def _share_registries() -> None:
    try:
        for block in active_blocks:
            block.session.registry.share_with_workers()
    except OSError as error:
        logger.error("fits in worker processes will not be monitored: %s", error)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_share_registries)
