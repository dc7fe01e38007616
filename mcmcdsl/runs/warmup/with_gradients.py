"""Learning a smooth posterior's shape: climb towards a mode, then refine its curvature on windows of NUTS."""

import math

import numpy as np

from mcmcdsl.kernels.geometry import agreement, fit_geometry, fit_scales, widened
from mcmcdsl.kernels.integrator import TOLERANCE
from mcmcdsl.kernels.metric import Geometry
from mcmcdsl.kernels.nuts import LONGEST_STEP, MAX_DEPTH, Nuts
from mcmcdsl.kernels.window import Window, centred
from mcmcdsl.runs.ascent import ascend
from mcmcdsl.runs.plan import JOINT_KERNELS
from mcmcdsl.runs.warmup.pilot import MOST_WINDOWS, SHORT_WINDOW, Drifting, Pilot

_RESOLVED_ASPECT = 1e3  # beyond this, one round of probes cannot measure the curvature
_FLAT_ASPECT = 1e12
_NEAR_NORMAL = 0.7  # the mean agreement above which trajectories get a set duration
_DURATION = 2.0  # past a quarter period, so that draws are antithetic, but their squares barely correlate
_LONGEST_CIRCLING = 16
_STRIDES = 20
_LEAST_GAIN = 3  # for each dimension; less is what a dive into a funnel gains


def learn_with_gradients(pilot: Pilot) -> None:
    chain, care = pilot.chain, pilot.care
    nuts: Nuts = chain.use_joint(JOINT_KERNELS["nuts"])
    nuts.duration, nuts.step.fixed = 0.0, False
    nuts.step.acceptance, nuts.integrator.most_parts = care.acceptance, care.most_parts
    if not care.window:
        _climb(pilot)
    nuts.integrator.tolerance = 1e300  # on the way in, large falls in energy are welcome
    fitted, learned_from = chain.geometry, 0 if chain.learns_centring else SHORT_WINDOW // 2
    for fits in range(MOST_WINDOWS):
        if not pilot.affords(SHORT_WINDOW):
            break
        nuts.max_depth = min(MAX_DEPTH, 4 + fits)
        window = pilot.observe(SHORT_WINDOW)
        rise = window.rise()
        steady = abs(rise) < pilot.level_noise * (1 + fits // 3)
        length = SHORT_WINDOW
        if steady and learned_from:
            fit = agreement(fitted, window.deviations(), centred(window.gradients))
            if learned_from >= max(care.window, _draws_needed(fit)) and pilot.ends_early:
                if pilot.options.sampler == "auto" and fit.mean() > _NEAR_NORMAL and not care.window:
                    nuts.duration = _DURATION
                break
            length = max(SHORT_WINDOW, int(2.5 * learned_from)) if fits else SHORT_WINDOW
        if length > SHORT_WINDOW:
            if not pilot.affords(length - SHORT_WINDOW):
                break
            window = pilot.observe(length - SHORT_WINDOW, after=window)
        scales = fitted.scales
        fitted = _refit(pilot, nuts, window if steady else window.later_half())
        learned_from = length if steady and (fitted.scales / scales).max() < 30 else 0
        if steady:
            nuts.integrator.tolerance = TOLERANCE
        elif rise > 20 * pilot.level_noise:
            _climb(pilot)
            fitted = chain.geometry
    nuts.max_depth, nuts.integrator.tolerance = MAX_DEPTH, TOLERANCE
    if chain.periods is not None and not care.window:  # a trajectory round a circle may never turn back
        nuts.max_depth = min(MAX_DEPTH, math.ceil(math.log2(_LONGEST_CIRCLING / nuts.step.value)))


def _draws_needed(fit: np.ndarray) -> float:
    """The further the posterior is from a normal, the noisier the estimate of its metric."""
    return float(10 + 160 * (2 - fit.mean() - fit.min()) ** 2)


def _climb(pilot: Pilot) -> None:
    """Goes uphill for as long as the mass around the point grows, which keeps it out of a funnel's neck."""
    chain, dim = pilot.chain, pilot.chain.state.dim
    strides = _STRIDES if pilot.options.init is None else 0
    summits = ascend(chain.state, chain.periods, strides, least_gain=_LEAST_GAIN * dim)
    best = summit = next(summits)
    setbacks = 0
    for _ in range(MOST_WINDOWS if strides else 0):
        if (summit.remaining < dim and summit.geometry.aspect < _RESOLVED_ASPECT) or setbacks > 1:
            break
        summit = next(summits)
        _refuse_ridge(pilot, summit.geometry)
        setbacks += not summit.log_mass > best.log_mass + 1
        best = summit if summit.log_mass > best.log_mass else best
    chain.move_to(best.position)
    chain.set_geometry(best.geometry)


def _refit(pilot: Pilot, nuts: Nuts, window: Window) -> Geometry:
    chain = pilot.chain
    pilot.learn_centring(window)
    x, g = window.deviations(), centred(window.gradients)
    fitted = fit_geometry(x, g, fit_scales(x, g, chain.geometry.scales, 10, chain.periods))
    _refuse_ridge(pilot, fitted)
    fit = agreement(fitted, x, g)
    chain.set_geometry(widened(fitted, fit))
    if len(window) <= SHORT_WINDOW:  # else the metric has changed little
        guess = 0.8 * math.sqrt(fit.mean()) * len(fit) ** -0.25
        nuts.step.value = min(LONGEST_STEP, max(guess, nuts.step.value))
        nuts.step.crossings[0] = 1
    nuts.step.crossings[0] = min(10, abs(nuts.step.crossings[0]))
    return fitted


def _refuse_ridge(pilot: Pilot, geometry: Geometry) -> None:
    """A direction that is stretched as far as rounding allows is flat."""
    if geometry.aspect > _FLAT_ASPECT:
        raise Drifting(pilot.chain.target.coordinate_name(int(np.abs(geometry.widest_direction()).argmax())))
