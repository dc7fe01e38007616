"""Learning how far to non-centre each hierarchical coordinate (see `Workspace.centring`).

If the prior gives the share w of an element's conditional precision, and the data the rest, then the weights
b = 1 - w and a = b exp(-w s) make its spread and its mean independent of the prior's scale and location.
"""

import numpy as np

from mcmcdsl.kernels.window import Window, centred, spread
from mcmcdsl.target import Floats, Ints

# Of an element's location, at any scale in the window. Past 2, a recurrence amplifies its rounding errors.
_MOST_TAKEN = 1.5


def fit_centring(window: Window, coordinates: Ints, weights: Floats, has_gradient: bool) -> Floats:
    """New weights, shaped like the present ones: (2, len(coordinates))."""
    log_scales = window.log_scales[:, coordinates]
    share = spread(centred(_standardised(window, coordinates, weights)))
    if has_gradient:
        share /= spread(centred(window.gradients[:, coordinates] * np.exp(weights[1] * log_scales)))
    else:
        share *= share
    share = np.minimum(share, 1)
    # The neck is where trouble lies, so b is set for a scale at the low end of its range.
    b = 1 - share / (share + (1 - share) * np.exp(-2 * spread(centred(log_scales))))
    a = (1 - share) * np.exp((b - 1) * log_scales.mean(axis=0))
    fitted = np.array([np.minimum(a, _MOST_TAKEN * np.exp((b - 1) * log_scales.max(axis=0))), b])
    return np.where(np.isfinite(fitted).all(axis=0) & (share > 0), fitted, weights)


def recentre(window: Window, coordinates: Ints, old: Floats, new: Floats) -> None:
    """Rewrites the window's positions for the new weights. Its gradients go stale."""
    offsets = _standardised(window, coordinates, old) * np.exp(new[1] * window.log_scales[:, coordinates])
    window.positions[:, coordinates] = new[0] * window.locations[:, coordinates] + offsets


def _standardised(window: Window, coordinates: Ints, weights: Floats) -> Floats:
    offsets = window.positions[:, coordinates] - weights[0] * window.locations[:, coordinates]
    return np.asarray(offsets * np.exp(-weights[1] * window.log_scales[:, coordinates]))
