"""What every model that is fitted by steps shares: when it stops, and its record of losses."""

from typing import Any

from anyfit._base.model import Model, generator
from anyfit._solvers.stopping import Solution, Stopping


class IterativeModel(Model):
    """A model with `max_iter` and `verbose`, and perhaps `tol` and `n_iterations`."""

    tol: float = 0.0
    max_iter: int
    n_iterations: int | None = None
    verbose: bool

    _losses: list[float]

    @property
    def loss_history(self) -> list[float]:
        """One value for each step of the last fit."""
        self._require_fitted()
        return list(self._losses)

    def _stopping(self) -> Stopping:
        name = type(self).__name__
        return Stopping(name, self.max_iter, float(self.tol), self.n_iterations, bool(self.verbose))

    def _record(self, solution: Solution, unit: float = 1.0) -> None:
        solution.warn(type(self).__name__)
        self._losses = [unit * value for value in solution.history]
        self.n_iter_ = len(solution.history)


def sampling_phase(random_state: Any) -> float:
    """Which rows a preconditioner samples. It is fixed by default, so that fits repeat exactly."""
    return 0.5 if random_state is None else generator(random_state).random()
