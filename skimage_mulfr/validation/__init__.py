"""Predict how noise moves an estimate, and test the prediction. For any estimator.

A function that you pass in receives arrays of the very shapes that you passed beside it.
"""

import lazy_loader

# The public names are listed in __init__.pyi, and each is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
