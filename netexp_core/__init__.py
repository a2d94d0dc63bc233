"""Design and analyse experiments on networks. The public names are listed in `__init__.pyi`."""

import lazy_loader

# Names load on first use, so that a command which computes nothing does not pay for numba and SciPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
