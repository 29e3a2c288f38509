"""A view of an emcee sampler in which some attributes have other values."""

from typing import Any

Sampler = Any  # emcee has no types
_AttributeValue = Any  # of a sampler, so equally untyped

_get_own_attribute = object.__getattribute__  # bound once: emcee reads five attributes per step


class SamplerProxy:
    """Reads the attributes in ``overrides`` from there, and forwards all other access.

    Pass it as ``self`` to a method of the sampler's class, to run that method with another backend,
    move or model. The overrides never enter the sampler, which therefore still pickles, and needs
    no cleanup after an error. Every assignment goes to the sampler.

    ``__class__`` is forwarded too, so ``isinstance`` and ``super()`` see the sampler's class. Use
    ``type(value) is SamplerProxy`` to detect a proxy.
    """

    def __init__(self, sampler: Sampler, overrides: dict[str, object]) -> None:
        object.__setattr__(self, "_parts", (sampler, overrides))

    def __getattribute__(self, name: str) -> _AttributeValue:
        sampler, overrides = _get_own_attribute(self, "_parts")
        return overrides[name] if name in overrides else getattr(sampler, name)

    def __setattr__(self, name: str, value: object) -> None:
        sampler, _ = _get_own_attribute(self, "_parts")
        setattr(sampler, name, value)
