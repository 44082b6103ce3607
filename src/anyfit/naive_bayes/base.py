"""What the naive Bayes models share: priors, and fitting a batch at a time."""

from typing import Any, Self

from anyfit._backend import Array, Device
from anyfit._base import ProbabilisticClassifier
from anyfit._inputs.arrays import read_host_floats


class NaiveBayes(ProbabilisticClassifier):
    _fits_in_parts = True

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows. The result is that of one `fit` on all the rows so far.

        The first call needs every label in `classes`, unless its `y` holds them all.
        """
        return self._train(X, y, sample_weight, partial=True, classes=classes)

    def _priors(self, device: Device, counts: Array, given: Any, argument: str) -> Array:
        """The user's priors, or else the classes' shares of the weight."""
        if given is None:
            return counts / device.xp.sum(counts)
        priors = read_host_floats(given, argument)
        if priors.shape != (len(self._labels),) or priors.min() < 0 or abs(priors.sum() - 1) > 1e-5:
            raise ValueError(
                f"{argument} must be {len(self._labels)} probabilities that sum to 1, one for each "
                f"class, not {given!r:.80}."
            )
        return device.put(priors)
