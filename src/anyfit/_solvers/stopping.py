"""When an iteration ends, and how it says so."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sklearn.exceptions import ConvergenceWarning
from tqdm import tqdm

from anyfit._backend import Array


@dataclass(frozen=True)
class Stopping:
    """A model's settings for its iteration."""

    name: str
    max_iter: int
    tol: float = 0.0
    #: Take exactly this many steps, whatever `tol` and `max_iter` say.
    n_iterations: int | None = None
    verbose: bool = False

    @property
    def early(self) -> bool:
        return self.n_iterations is None

    @contextmanager
    def steps(self) -> Iterator[Any]:
        """The step numbers, with a progress bar on request."""
        steps = range(self.n_iterations or self.max_iter)
        if self.verbose:
            with tqdm(steps, desc=self.name, unit="step") as bar:
                yield bar
        else:
            yield steps

    def out_of_steps(self, remedy: str = "Raise max_iter") -> str | None:
        """What to tell the user when the last step has been taken."""
        return (
            f"did not converge in max_iter={self.max_iter} steps. {remedy}." if self.early else None
        )


@dataclass(frozen=True)
class Solution:
    params: Array
    #: The objective before each step.
    history: list[float]
    #: Why the solution falls short, with the remedy; None if it does not.
    trouble: str | None = None

    def warn(self, name: str) -> None:
        if self.trouble:
            warnings.warn(f"{name} {self.trouble}", ConvergenceWarning, stacklevel=2)
