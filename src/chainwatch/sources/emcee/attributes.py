"""What is stored beside a chain: its parameter names, its options, and steering's record."""

import json
from functools import cache

import numpy as np

from chainwatch.accumulator.adaptation import Adaptation
from chainwatch.common.formatting import decode_label
from chainwatch.common.log import logger
from chainwatch.common.serialization import JsonRecord
from chainwatch.sources.emcee.hdf5 import Hdf5Node

NAMES_KEY = "parameter_names"
OPTIONS_KEY = "chainwatch_choices"  # JSON
ADAPTATION_KEY = "chainwatch_steered"  # the values of an `Adaptation`

_log_warning_once = cache(logger.warning)


def read_parameter_names(group: Hdf5Node, parameter_count: int) -> tuple[str, ...] | None:
    """Return the names stored in the group or at the file's root, if there is one per parameter."""
    for node in (group, group._replace(item=group.item.file)):
        for stored_names in (node.item.attrs.get(NAMES_KEY), node.get_dataset(NAMES_KEY)):
            if stored_names is None:
                continue
            names = [decode_label(name) for name in np.ravel(stored_names)]
            if len(names) == 1 < parameter_count:
                names = [name.strip(" []'\"") for name in names[0].split(",")]
            if len(set(names)) == len(names) == parameter_count:
                return tuple(names)
            _log_warning_once(
                f"{group.path} holds {len(set(names))} different {NAMES_KEY} for "
                f"{parameter_count} parameters, so they are not used"
            )
    return None


def read_stored_options(group: Hdf5Node) -> JsonRecord:
    options: JsonRecord = json.loads(group.item.attrs.get(OPTIONS_KEY, "{}"))
    return options


def read_adaptation(group: Hdf5Node) -> Adaptation | None:
    values = group.item.attrs.get(ADAPTATION_KEY)
    return None if values is None else Adaptation.from_stored_values(values.tolist())
