"""Know when an MCMC run has converged, and stop it safely."""

import lazy_loader

__version__ = "0.8.0"
# The names in __init__.pyi load on first use: emcee takes longer to import than a check takes.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
