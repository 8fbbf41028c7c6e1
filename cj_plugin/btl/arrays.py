"""Array type aliases."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.floating]
IntArray = NDArray[np.integer]
BoolArray = NDArray[np.bool_]
HostArray = NDArray[Any]
"""A NumPy array that is passed to or returned by compiled code."""
ArrayT = TypeVar("ArrayT", bound=Any)
"""A NumPy array on the host, or a JAX array in traced code."""
