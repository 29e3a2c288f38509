"""Imports of packages that chainwatch does not require."""

from importlib import import_module
from typing import Any

OptionalModule = Any  # its types cannot be imported, as it may not be installed

_EXTRA_BY_MODULE = {
    "matplotlib": "plot",
    "corner": "plot",
    "xarray": "netcdf",
    "h5netcdf": "netcdf",
}


def import_optional_module(name: str) -> OptionalModule:
    """Import the module ``name``, or raise an error that says what to install."""
    try:
        return import_module(name)
    except ImportError as error:
        extra = _EXTRA_BY_MODULE.get(name)
        alternative = f", or chainwatch's extra {extra!r}" if extra else ""
        message = f"this needs the package {name}: install it{alternative}"
        raise ModuleNotFoundError(message) from error
