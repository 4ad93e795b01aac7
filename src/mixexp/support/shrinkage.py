"""Frequencies shrunk toward a model's shares, as far as the evidence allows."""

import numpy as np
from scipy.special import gammaln

from mixexp.support.arrays import Floats

LEAST_SHARE = 1e-6
# The weights that the model may get, as rows for each level.
STRENGTHS = np.geomspace(0.3, 1e4, 20)


def shrunk_shares(observed: Floats, expected: Floats) -> Floats:
    """The posterior mean under the likeliest Dirichlet prior around the expected shares."""
    expected = expected.clip(min=LEAST_SHARE)
    strengths = STRENGTHS * max(int((observed > 0).sum()), 1)
    priors = np.outer(strengths, expected / expected.sum())
    evidence = (gammaln(priors + observed) - gammaln(priors)).sum(axis=1)
    posterior = (
        observed + priors[np.argmax(evidence + gammaln(strengths) - gammaln(strengths + observed.sum()))]
    )
    return np.asarray(posterior / posterior.sum())
