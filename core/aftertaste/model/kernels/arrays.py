"""Names for the array types that the model passes around."""

import numpy as np
from numpy.typing import NDArray

type Bools = NDArray[np.bool_]
type Levels = NDArray[np.int8]
type Nums = NDArray[np.int32]
type Longs = NDArray[np.int64]
type Halves = NDArray[np.float16]
type Floats = NDArray[np.float32]
type Doubles = NDArray[np.float64]
