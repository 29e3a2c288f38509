"""Silence the warnings that a trial provokes on purpose."""

import logging
from contextlib import contextmanager


@contextmanager
def suppress_log_warnings():
    previous_level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(previous_level)
