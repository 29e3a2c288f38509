"""The files beside a weighted chain: parameter names, labels, periods and the temperature."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from chainwatch.common.errors import InputError
from chainwatch.sources.text.weighted_paths import get_chain_root

_TEMPERATURE_SETTING = re.compile(r"^\s*temperature\s*[:=]\s*(\d*\.?\d+)", re.MULTILINE)
_UNSAFE_LATEX = re.compile(
    r"[$%&#]|\^\^|\\(input|include|open|write|read|csname|catcode|[egx]?def|end)"
)


class ColumnMetadata(NamedTuple):
    """One column after the weight and minus the log-posterior."""

    name: str
    label: str = ""  # LaTeX
    is_derived: bool = False
    period: float = 0.0  # if it is an angle


def read_column_metadata(path: str, header_names: list[str]) -> tuple[list[ColumnMetadata], bool]:
    """Return the columns of the chain ``path``, and whether Cobaya's settings describe them.

    ``header_names`` are from the chain's own header, and take precedence over ``.paramnames``.
    """
    root = get_chain_root(path)
    for suffix in (".properties.ini", ".inputparams"):
        if match := _TEMPERATURE_SETTING.search(_read_optional_text(root + suffix)):
            check_temperature(float(match[1]))
    cobaya_columns = _read_cobaya_settings(root + ".updated.yaml")
    listed_columns = _read_paramnames(root + ".paramnames")
    is_cobaya = bool(cobaya_columns)
    if not header_names:
        return listed_columns, is_cobaya
    known_columns = cobaya_columns | {
        column.name: column._replace(period=cobaya_columns.get(column.name, column).period)
        for column in listed_columns
    }
    columns = [
        known_columns.get(name, ColumnMetadata(name, is_derived=is_cobaya)) for name in header_names
    ]
    return columns, is_cobaya


def check_temperature(temperature: float) -> None:
    if temperature != 1:
        raise InputError(f"a temperature of {temperature:.3g} does not give the posterior: use 1")


def _read_optional_text(path: str) -> str:
    return Path(path).read_text("utf-8-sig", errors="replace") if os.path.isfile(path) else ""


def _read_paramnames(path: str) -> list[ColumnMetadata]:
    columns = []
    for line in _read_optional_text(path).splitlines():
        if words := line.partition("#")[0].split(None, 1):
            name = words[0]
            label = _create_label("".join(words[1:]).replace("!", "\\"))
            columns.append(ColumnMetadata(name.rstrip("*"), label, name.endswith("*")))
    return columns


def _read_cobaya_settings(path: str) -> dict[str, ColumnMetadata]:
    try:
        text = _read_optional_text(path)
        return _parse_cobaya_settings(text) if text else {}
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"its settings in {path} cannot be read: {error}") from None


def _parse_cobaya_settings(text: str) -> dict[str, ColumnMetadata]:
    import yaml

    # This loader builds nothing but lists, dictionaries and strings.
    settings = yaml.load(text, yaml.BaseLoader)
    for sampler in settings.get("sampler", {}).values():
        if isinstance(sampler, dict):
            check_temperature(float(sampler.get("temperature", "null").replace("null", "1")))
    columns = {}
    for name, entry in settings.get("params", {}).items():
        if not isinstance(entry, dict):
            continue
        prior = entry.get("prior")
        is_periodic = entry.get("periodic", "").lower() == "true"
        period = _compute_prior_width(prior) if prior and is_periodic else 0.0
        columns[name] = ColumnMetadata(
            name, _create_label(entry.get("latex", "")), not prior, period
        )
    return columns


def _compute_prior_width(prior: dict[str, str] | list[str]) -> float:
    if isinstance(prior, list):
        return float(prior[1]) - float(prior[0])
    return float(prior.get("scale") or float(prior["max"]) - float(prior.get("min", 0)))


def _create_label(formula: str) -> str:
    """Wrap ``formula`` in dollars. One that could be more than mathematics is dropped."""
    formula = formula.strip()
    is_balanced = formula.count("{") == formula.count("}") and not formula.endswith("\\")
    is_safe = is_balanced and not _UNSAFE_LATEX.search(formula)
    return f"${formula}$" if formula and is_safe else ""
