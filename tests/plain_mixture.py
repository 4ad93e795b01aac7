"""A slow, plain twin of the mixture's model, which shares no code with the core: its prior, data and likelihood."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp, ndtr

from mixexp.core_cython.mixture.spec import (
    FAR,
    ChainState,
    ColumnSpec,
    Gamma,
    Pooling,
    Regressor,
    Rows,
    WeightPrior,
)

CUTS = {"ordered": np.array([-0.9, 0.1, 0.8]), "binary": np.array([0.3]), "count": np.arange(30) * 0.6 - 0.5}
FLOOR, CLIP, CATEGORIES = -0.2, 1.5, 3
# A numeric column's atom in the middle, and the knots and scores of its regressor, which is flat on that atom.
ATOM, KNOTS, SCORES = (-0.3, 0.5), np.array([-1.5, -0.3, 0.5, 1.0, 2.0]), np.array([-1.0, 0.2, 0.2, 1.5, 1.0])
ALL_KINDS = ("unordered", "ordered", "continuous", "semicontinuous", "count")


@dataclass(frozen=True)
class Plain:
    kinds: tuple[str, ...]
    n: int = 6
    m: int | None = None
    weights: WeightPrior = WeightPrior(3.0, 0.5, 0.0)  # noqa: RUF009
    degree: int = 0
    missing: float = 0.0

    def specs(self):
        specs, terms = [], 0
        for kind in self.kinds:
            own = self.degree and (2 if kind == "unordered" else self.degree)
            if kind == "unordered":
                regressor = Regressor(own, scores=np.array([1.0, -1.0, 0.0]))
                spec = ColumnSpec(Gamma(4.0, 5.0), categories=CATEGORIES, regressor=regressor)
            else:
                regressor = Regressor(own, clip=(-CLIP, CLIP))
                if kind in CUTS:
                    regressor = Regressor(own, CUTS[kind], np.tanh(np.arange(len(CUTS[kind]) + 1) - 1.0))
                elif kind == "semicontinuous":
                    regressor = Regressor(own, clip=(FLOOR, CLIP), floor=FLOOR)
                elif kind == "numeric":
                    regressor = Regressor(own, KNOTS, SCORES)
                if terms and own:
                    projection = np.linspace(0.9, -0.6, terms + 2)
                    regressor = replace(regressor, projection=projection, residual_clip=(-1.0, 2.0))
                spec = ColumnSpec(Gamma(6.0, 4.0), 0, 1 + terms, Gamma(3.0, 2.0), None, regressor)
                if terms:
                    ones = np.ones(1 + terms)
                    spec = replace(spec, pooling=Pooling(0.1 * ones, 5.0 * ones, 4.0, 0.4 * ones))
            specs.append(spec)
            terms += own
        return specs

    def m_prior(self):
        m = np.arange(1, 200)
        prior = np.exp(-self.weights.gamma * m * np.log(m) ** self.weights.tau1)
        return prior / prior.sum()

    def draw_state(self, specs, rng):
        m = self.m or 1 + rng.choice(199, p=self.m_prior())
        log_alpha = log_gamma(np.full(m, self.weights.a / m), rng)
        theta, shared, centres, precisions = [], [], [], []
        slope_scale = np.ones(len(specs))
        for j, spec in enumerate(specs):
            draw = rng.gamma(spec.shared_prior.shape) / spec.shared_prior.rate
            centre, precision = np.full(spec.width, 0.2), np.full(spec.width, 1.3)
            if spec.categories:
                theta.append(log_gamma(np.full((m, CATEGORIES), draw), rng))
            else:
                if pool := spec.pooling:
                    slope_scale[j] = overall_scale(rng)
                    scale = np.append(1, np.full(spec.coefficients - 1, slope_scale[j]))
                    centre[:-1] = rng.normal(pool.centre_mean, np.sqrt(scale / pool.centre_precision))
                    precision[:-1] = rng.gamma(pool.precision_shape, 1 / (scale * pool.precision_rate))
                nu = rng.gamma(spec.nu_prior.shape, 1 / spec.nu_prior.rate, (m, 1))
                theta += [rng.normal(centre[:-1], (nu * precision[:-1]) ** -0.5), nu]
            shared.append(draw if spec.categories else draw**2)
            centres.append(centre)
            precisions.append(precision)
        log_alpha -= np.logaddexp.reduce(log_alpha)
        return ChainState(
            log_alpha,
            np.hstack(theta),
            np.array(shared),
            np.hstack(centres),
            np.hstack(precisions),
            slope_scale,
        )

    def draw_complete(self, specs, state, rng):
        """Lower and upper ends of shape (column, row), and the regressors."""
        k = rng.choice(len(state.log_alpha), self.n, p=np.exp(state.log_alpha))
        lower, upper, x = [], [], np.ones((self.n, 1))
        for kind, spec, own, h in zip(
            self.kinds, specs, split(specs, state.theta[k]), state.shared, strict=True
        ):
            if kind == "unordered":
                low = high = np.argmax(own + rng.gumbel(size=own.shape), axis=1).astype(float)
                terms = np.column_stack([low == 2, low == 0])
            else:
                mean = (own[:, :-1] * x[:, : spec.coefficients]).sum(axis=1)
                low = high = latent = rng.normal(mean, (h * own[:, -1]) ** -0.5)
                score = latent.clip(*spec.regressor.clip)
                if kind in CUTS:
                    edges, level = np.r_[-FAR, CUTS[kind], FAR], np.searchsorted(CUTS[kind], latent)
                    low, high, score = edges[level], edges[level + 1], spec.regressor.scores[level]
                elif kind == "semicontinuous":
                    low, high = np.where(latent > FLOOR, latent, -FAR), np.maximum(latent, FLOOR)
                elif kind == "numeric":
                    is_atom = (ATOM[0] < latent) & (latent < ATOM[1])
                    low, high = (np.where(is_atom, end, latent) for end in ATOM)
                    score = np.interp(latent, KNOTS, SCORES)
                if len(weights := spec.regressor.projection):
                    score = (weights[0] * score + x @ weights[1:]).clip(*spec.regressor.residual_clip)
                terms = np.column_stack([score, (score**2 - 1) / np.sqrt(2)])
            x = np.hstack([x, terms[:, : spec.regressor.terms]])
            lower.append(low)
            upper.append(high)
        return np.array(lower), np.array(upper), x

    def draw_rows(self, specs, state, rng):
        """The core's rows and their regressors. Imputed values start at the truth, which is a posterior draw."""
        lower, upper, x = self.draw_complete(specs, state, rng)
        hidden = rng.random(lower.shape) < self.missing
        trailing = np.logical_and.accumulate(hidden[::-1])[::-1] if self.degree else hidden
        lower[trailing], upper[trailing] = -FAR, FAR
        imputed = hidden & ~trailing
        own_row = np.arange(self.n) * imputed.any(axis=0) + imputed.any(axis=0)
        _, first, counts = np.unique(
            np.vstack([lower, upper, own_row]), axis=1, return_index=True, return_counts=True
        )
        order = np.argsort(-counts)
        kept = first[order]
        return Rows(lower[:, kept].copy(), upper[:, kept].copy(), counts[order], imputed[:, kept].copy()), x[
            kept
        ]


@dataclass(frozen=True)
class PlainExperts(Plain):
    """The last column given the others, whose values are fixed by design. Those that are ordered are continuous."""

    def specs(self):
        *gates, last = super().specs()
        plain = (
            replace(s, coefficients=1, pooling=None, regressor=replace(s.regressor, projection=np.empty(0)))
            for s in gates
        )
        return [*plain, last]

    def draw_rows(self, specs, state, rng):
        given, x = [], np.ones((self.n, 1))
        for spec in specs[:-1]:
            given.append(
                rng.integers(CATEGORIES, size=self.n) * 1.0 if spec.categories else rng.uniform(-1, 1, self.n)
            )
            terms = (
                [given[-1] == 2, given[-1] == 0]
                if spec.categories
                else [given[-1], (given[-1] ** 2 - 1) / np.sqrt(2)]
            )
            x = np.column_stack([x, *terms[: spec.regressor.terms]])
        lower, upper = (np.array([*given, np.full(self.n, end)]) for end in (-FAR, FAR))
        gates = column_probs(specs, state, (lower, upper), x)[:-1].prod(axis=0)
        k = np.argmax(np.log(gates.T + 1e-300) + state.log_alpha + rng.gumbel(size=gates.T.shape), axis=1)
        own = split(specs, state.theta[k])[-1]
        low = high = rng.normal((own[:, :-1] * x).sum(axis=1), (state.shared[-1] * own[:, -1]) ** -0.5)
        if (cuts := CUTS.get(self.kinds[-1])) is not None:
            edges, level = np.r_[-FAR, cuts, FAR], np.searchsorted(cuts, low)
            low, high = edges[level], edges[level + 1]
        ends = (np.hstack([np.array([*given, y]), states]) for y, states in ((low, lower), (high, upper)))
        return Rows(*ends, np.repeat([1, -1], self.n), np.zeros((len(specs), 2 * self.n), bool)), np.vstack(
            [x, x]
        )


def overall_scale(rng):
    """By rejection, from the density exp(-1e-5 / s - s) / s."""
    while True:
        scale = np.exp(rng.uniform(-16, 5))
        if rng.exponential() > 1e-5 / scale + scale:
            return scale


def log_gamma(shape, rng):
    return np.log(rng.gamma(shape + 1)) + np.log(rng.random(shape.shape)) / shape


def split(specs, theta):
    return np.split(theta, np.cumsum([spec.width for spec in specs])[:-1], axis=-1)


def column_probs(specs, state, rows, x):
    """Shape (column, component, row)."""
    probs = []
    for spec, own, h, low, high in zip(
        specs, split(specs, state.theta), state.shared, *rows[:2], strict=True
    ):
        if spec.categories:
            shares = np.exp(own - np.logaddexp.reduce(own, axis=1, keepdims=True))
            probs.append(np.where(low == high, shares[:, low.clip(0).astype(int)], 1))
        else:
            mean, root = own[:, :-1] @ x[:, : spec.coefficients].T, np.sqrt(h * own[:, -1:])
            a, b = (low - mean) * root, (high - mean) * root
            interval = np.where(a > 0, ndtr(-a) - ndtr(-b), ndtr(b) - ndtr(a))
            probs.append(np.where(low == high, root * np.exp(-0.5 * a * a) / np.sqrt(2 * np.pi), interval))
    return np.array(probs)


def log_probs(specs, state, rows, x):
    with np.errstate(divide="ignore"):
        return logsumexp(
            np.log(column_probs(specs, state, rows, x)).sum(axis=0) + state.log_alpha[:, None], axis=0
        )
