"""Theory against practice: comparisons, studies, sweeps and their figures.

The public names are listed in `__init__.pyi`. Each loads on first use, so that drawing a spectrum
or a saved result does not import torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
