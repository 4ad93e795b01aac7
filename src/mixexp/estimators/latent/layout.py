"""Where each named parameter stands in the core's flat state."""

from collections.abc import Mapping, Sequence

import numpy as np

from mixexp.columns import Unordered
from mixexp.core_cython.mixture.spec import ChainState, ColumnSpec, Gamma
from mixexp.estimate import Variable
from mixexp.estimators.latent.coordinates import Coordinate


class Layout:
    """Converts between the core's states and the variables of a fit's file."""

    def __init__(self, coordinates: Sequence[Coordinate]) -> None:
        self.specs: list[ColumnSpec] = []
        """The columns' shapes, with a placeholder for the prior."""

        self.spans: list[slice] = []
        """Each column's share of a component's parameters."""

        places: dict[str, list[int]] = {"mu": [], "nu": [], "slope": [], "log_g": []}
        start = terms = 0
        for coordinate in coordinates:
            column, regressor = coordinate.column, coordinate.regressor
            if isinstance(column, Unordered):
                spec = ColumnSpec(Gamma(1, 1), categories=column.size, regressor=regressor)
                places["log_g"] += range(start, start + column.size)
            else:
                slopes = 0 if coordinate.is_gate else terms
                spec = ColumnSpec(Gamma(1, 1), coefficients=1 + slopes, regressor=regressor)
                places["mu"].append(start)
                places["slope"] += range(start + 1, start + 1 + slopes)
                places["nu"].append(start + 1 + slopes)
            self.specs.append(spec)
            self.spans.append(slice(start, start + spec.width))
            start += spec.width
            terms += coordinate.terms
        self.width = start
        categorical = np.array([spec.categories > 0 for spec in self.specs])
        shared = {"h": np.flatnonzero(~categorical), "kappa": np.flatnonzero(categorical)}
        self.places = {name: np.array(indices) for name, indices in places.items() if indices}
        self.shared = {name: indices for name, indices in shared.items() if len(indices)}

    def variables(self, state: ChainState) -> dict[str, Variable]:
        draw = {
            "m": Variable(np.array(len(state.log_alpha)), ()),
            "alpha": Variable(np.exp(state.log_alpha), ("component",)),
        }
        for name, places in self.places.items():
            draw[name] = Variable(state.theta.take(places, axis=1), ("component", AXES[name]))
        for name, places in self.shared.items():
            draw[name] = Variable(state.shared[places], (AXES[name],))
        return draw

    def stacked_state(self, posterior: Mapping[str, Variable]) -> ChainState:
        """All chains' draws along one leading axis. The pooled prior plays no part in a prediction."""
        draws = {name: values.reshape(-1, *values.shape[2:]) for name, (values, _) in posterior.items()}
        theta = np.empty((*draws["alpha"].shape, self.width))
        shared = np.empty((len(theta), len(self.specs)))
        for name, places in self.places.items():
            theta[:, :, places] = draws[name][..., : len(places)]  # other chains may have more
        for name, places in self.shared.items():
            shared[:, places] = draws[name]
        unused = np.zeros(self.width)
        with np.errstate(divide="ignore"):
            return ChainState(np.log(draws["alpha"]), theta, shared, unused, unused, unused)


AXES = {
    "mu": "latent",
    "nu": "latent",
    "h": "latent",
    "slope": "term",
    "log_g": "category",
    "kappa": "unordered",
}
