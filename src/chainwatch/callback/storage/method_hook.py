"""Intercept a method of one object, without changing its class or its pickles."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import cast


class _Hook(partial[object]):
    """Marks an attribute that `call_before_method` has added."""


@contextmanager
def call_before_method(target: object, name: str, action: Callable[[], None]) -> Iterator[None]:
    """Within this block, call ``action`` before each call of ``target``'s method ``name``."""
    attributes = vars(target)
    method = getattr(target, name)
    get_state = target.__getstate__

    def call_method(*args: object, **kwargs: object) -> object:
        action()
        return method(*args, **kwargs)

    def get_state_without_hooks() -> dict[str, object]:
        state = cast(dict[str, object], get_state())
        return {key: value for key, value in state.items() if not isinstance(value, _Hook)}

    hooks = {name: _Hook(call_method), "__getstate__": _Hook(get_state_without_hooks)}
    added_hooks = {key: hook for key, hook in hooks.items() if key not in attributes}
    attributes.update(added_hooks)
    try:
        yield
    finally:
        for key in added_hooks:
            attributes.pop(key, None)
