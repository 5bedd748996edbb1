"""Adam (Kingma and Ba, 2015), for one array of weights."""

import numpy as np

from aftertaste.model.kernels.arrays import Floats


class Adam:
    def __init__(self, weights: Floats) -> None:
        self.weights, self.steps = weights, 0
        self.mean, self.square = np.zeros_like(weights), np.zeros_like(weights)

    def descend(self, gradient: Floats, rate: float) -> None:
        """Changes the weights in place."""
        self.steps += 1
        self.mean += 0.1 * (gradient - self.mean)
        self.square += 0.01 * (gradient * gradient - self.square)
        unbiased = rate * (1 - 0.99**self.steps) ** 0.5 / (1 - 0.9**self.steps)
        self.weights -= unbiased * self.mean / (np.sqrt(self.square) + 1e-8)
