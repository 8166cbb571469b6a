"""Figures of a fit.

Each function returns the matplotlib Axes that it drew on or, where it needs several, the Figure. None
changes matplotlib's settings.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
