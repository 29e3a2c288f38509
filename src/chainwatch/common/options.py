"""Select from a function's keyword arguments those of one `TypedDict`."""

from collections.abc import Mapping
from typing import cast


def select_options[Options](option_type: type[Options], options: Mapping[str, object]) -> Options:
    """Return the items of ``options`` whose keys the `TypedDict` ``option_type`` declares."""
    names = vars(option_type)["__optional_keys__"]
    return cast(Options, {name: value for name, value in options.items() if name in names})
