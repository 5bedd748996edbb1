"""Names for the array types that the model passes around."""

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Levels = NDArray[np.int8]
Nums = NDArray[np.int32]
Longs = NDArray[np.int64]
Halves = NDArray[np.float16]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
