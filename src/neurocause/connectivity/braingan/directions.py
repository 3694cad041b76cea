"""What skewness says about a link's direction. Matrices are (scans, source, target).

Whitening a scan symmetrically splits each link evenly between its two directions. If a link really runs
one way and the regions' own inputs are skewed, the likelihood rises towards that side, with slope

    E[g(eᵢ) eⱼ] − E[eᵢ g(eⱼ)],    g(u) = log cosh(max(u, 0)),

for whitened series e. Its z-score is near +μ for i → j, −μ for j → i and zero for a two-way link, where
μ = κ · strength · √(length / 2). The scan's own links tell how large κ is; where they show no skew, as in
most band-passed data, every arrow gets a confidence near one half.
"""

import math

import torch
from torch import Tensor

from neurocause.connectivity.braingan.generators import Generators
from neurocause.connectivity.braingan.links import log_normal

# Values of κ, with their prior weights.
SKEWNESS = {0.0: 1.0, 0.1: 0.1, 0.2: 0.2, 0.35: 0.5, 0.5: 1.0, 0.75: 1.0, 1.1: 1.0, 1.6: 0.5}
TWO_WAY_SHARE = 0.2
ONE_WAY_SPREAD, TWO_WAY_SPREAD = 0.4, 0.2  # of the z-score, relative to μ
STRENGTH_CAP = 0.5  # the slope stops growing with strong links
SHARPNESS = 1.6
UNDERSHOOT = 0.15  # adding this much of the value two frames back offsets the haemodynamic undershoot
POSITIVE_SKEW_ODDS = 8.0  # log odds; neural inputs come in bursts, but a scan can show otherwise


def skew_evidence(series: Tensor, association: Tensor, length: Tensor, linked: Tensor) -> tuple[Tensor, Tensor]:
    """The log odds of source → target against the reverse, and the probability of a two-way link."""
    slope, tilt = _skew_statistics(series)
    z = (association.sign() * slope * (length / 2).sqrt())[..., None]
    strength = association.abs().clamp(max=STRENGTH_CAP) * (length / 2).sqrt()
    mean = strength[..., None] * series.new_tensor(list(SKEWNESS))
    one_way = 1 + (ONE_WAY_SPREAD * mean).square()
    cases = torch.stack(
        [
            log_normal(z, mean, one_way) + math.log((1 - TWO_WAY_SHARE) / 2),
            log_normal(z, -mean, one_way) + math.log((1 - TWO_WAY_SHARE) / 2),
            log_normal(z, 0, 1 + (TWO_WAY_SPREAD * mean).square()) + math.log(TWO_WAY_SHARE),
        ]
    )
    fit = (cases.logsumexp(dim=0) * linked[..., None]).sum(dim=(1, 2), keepdim=True) / 2
    skewness = (fit + series.new_tensor(list(SKEWNESS.values())).log()).log_softmax(dim=-1)
    forward, backward, both = (cases.log_softmax(dim=0) + skewness).logsumexp(dim=-1)
    upright = POSITIVE_SKEW_ODDS + tilt * length.diagonal(dim1=1, dim2=2).sum(dim=1).sqrt()
    forward = torch.logaddexp(forward + upright[:, None, None], backward)
    return forward - forward.mT, both.exp()


def likelihood_gain(generators: Generators, chosen: Tensor) -> Tensor:
    """What each `chosen` link adds to its target's log likelihood per time point, for any residual shape.

    Squared error alone would reverse a linear link between skewed regions, as the reversed regression
    bends and so fits better; but its residual is closer to Gaussian, and so has more entropy.
    """
    gain = torch.zeros_like(chosen, dtype=generators.units.dtype)
    if not chosen.any():
        return gain
    scan, source, target = chosen.nonzero(as_tuple=True)
    units = generators.units.unflatten(2, generators.weights.shape[1:3])[scan, :, source]
    gates, weights = (
        matrix[scan, source, :, target, None] for matrix in (generators.gates, generators.weights.detach())
    )
    without = generators.residuals()[scan, :, target, None] + units @ (gates * weights)
    fitted = units @ (units.mT @ without) / units.shape[1]
    gain[chosen] = _entropy(without) - _entropy(without - fitted)
    return gain


def _entropy(series: Tensor) -> Tensor:
    """Vasicek's estimate from the spacings of sorted values, up to a constant, for (rows, time, 1)."""
    ordered, gap = series[..., 0].sort(dim=1).values, round(series.shape[1] ** 0.5)
    padded = torch.nn.functional.pad(ordered, (gap, gap), mode="replicate")
    return (padded[:, 2 * gap :] - padded[:, : -2 * gap]).clamp(min=1e-6).log().mean(dim=1)


def _skew_statistics(series: Tensor) -> tuple[Tensor, Tensor]:
    """The slope for each pair; and for each scan, a mean that is negative if its skew is the other way."""
    series = _standardised(series[:, 2:] + UNDERSHOOT * series[:, :-2]).double()
    values, vectors = torch.linalg.eigh(series.mT @ series / series.shape[1])
    whitened = _standardised(series @ (vectors * (values[:, None] + 0.02).rsqrt()) @ vectors.mT).float()
    positive = (SHARPNESS * whitened).relu()
    contrast = torch.logaddexp(positive, -positive)
    linear_part = (contrast * whitened).mean(dim=1, keepdim=True)
    contrast = contrast - whitened * linear_part
    moments = _standardised(contrast).mT @ whitened / series.shape[1]
    # Stein's identity: for Gaussian series, E[g(e) e] equals E[g'(e)].
    derivative = SHARPNESS * positive.tanh()
    tilt = (linear_part[:, 0] - derivative.mean(dim=1)) / contrast.std(dim=1)
    return moments - moments.mT, tilt.mean(dim=1)


def _standardised(series: Tensor) -> Tensor:
    centred = series - series.mean(dim=1, keepdim=True)
    return centred / centred.std(dim=1, correction=0, keepdim=True).clamp(min=1e-6)
