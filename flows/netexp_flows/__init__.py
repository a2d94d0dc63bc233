"""The lifecycle: steps, Prefect flows and the command line. The public names are listed in `__init__.pyi`."""

import lazy_loader

# The flows load on first use, so that a command which runs none does not import Prefect.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
