"""Keep signals from interrupting a write, and let a write precede the user's handlers.

Python runs a handler only between its own instructions. So a signal that would end the process
gets a handler only during a write, as the model may be compiled code that runs for hours.
"""

import ctypes
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from types import FrameType

_ActiveHandler = Callable[[int, FrameType | None], object]
_Handler = _ActiveHandler | int | None  # an integer is SIG_DFL or SIG_IGN

_SIGNAL_NAMES = "SIGINT SIGTERM SIGHUP SIGQUIT SIGUSR1 SIGUSR2 SIGALRM SIGXCPU SIGBREAK"
_SIGNALS = [getattr(signal, name) for name in _SIGNAL_NAMES.split() if hasattr(signal, name)]

_get_native_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(
    ("PyOS_getsig", ctypes.pythonapi)
)


@contextmanager
def defer_signals() -> Iterator[None]:
    """Make signals that arrive within this block take effect when it ends."""
    received_signals: set[int] = set()

    def record_signal(number: int, frame: FrameType | None) -> None:
        received_signals.add(number)

    def restore_handler(number: int, handler: _Handler) -> None:
        signal.signal(number, handler)
        if number in received_signals:
            signal.raise_signal(number)

    with ExitStack() as stack:
        for number, handler in _get_handlers().items():
            # Python reports a handler that a library has set in C as SIG_DFL, and would lose it.
            if callable(handler) or (handler is signal.SIG_DFL and not _get_native_handler(number)):
                stack.callback(restore_handler, number, handler)
                signal.signal(number, record_signal)
        yield


@contextmanager
def call_before_handlers(action: Callable[[], None]) -> Iterator[None]:
    """Within this block, call ``action`` before each signal handler that the user has set."""

    def handle_signal(user_handler: _ActiveHandler, number: int, frame: FrameType | None) -> None:
        action()
        user_handler(number, frame)

    def restore_handler(number: int, wrapper: _Handler, user_handler: _Handler) -> None:
        if signal.getsignal(number) is wrapper:
            signal.signal(number, user_handler)

    with ExitStack() as stack:
        for number, handler in _get_handlers().items():
            if callable(handler) and handler is not signal.default_int_handler:
                wrapper = partial(handle_signal, handler)
                stack.callback(restore_handler, number, wrapper, handler)
                signal.signal(number, wrapper)
        yield


def _get_handlers() -> dict[int, _Handler]:
    """Return the handlers that this thread can replace. Only the main thread can."""
    if threading.current_thread() is not threading.main_thread():
        return {}
    return {number: signal.getsignal(number) for number in _SIGNALS}
