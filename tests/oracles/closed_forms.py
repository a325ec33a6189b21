"""Known eigenvalues, and direct integration, in mpmath."""

import mpmath as mp


def ramp(order, k, d):
    """β_k of max(t, 0)^order."""
    half = mp.mpf(1) / 2
    top = mp.gamma(order + 1) * mp.gamma(half * d) / mp.mpf(2) ** (order + 1)
    return top * mp.rgamma(half * (order - k) + 1) * mp.rgamma(half * (order + k + d))


def kappa0(k, d):
    return 2 * ramp(0, k, d) ** 2


def kappa1(k, d):
    return 2 * d * ramp(1, k, d) ** 2


def depth1_ntk(k, d):
    if k == 0:
        return kappa0(1, d) / 2
    return (k * kappa0(k - 1, d) + (k + d - 2) * kappa0(k + 1, d)) / (2 * (2 * k + d - 2))


def gaussian(scale, k, d):
    s, half = mp.mpf(scale), mp.mpf(d) / 2
    return mp.exp(-2 / s) * s ** (half - 1) * mp.gamma(half) * mp.besseli(k + half - 1, 2 / s)


def binomial(p, k, d):
    """β_k of (1 + t)^p."""
    top = mp.mpf(2) ** (p + d - 2) * mp.factorial(p) * mp.gamma(p + mp.mpf(d - 1) / 2)
    below = mp.sqrt(mp.pi) * mp.gamma(p + k + d - 1)
    return top * mp.gamma(mp.mpf(d) / 2) * mp.rgamma(p - k + 1) / below


def integrate(function, k, d, kinks=()):
    def integrand(angle):
        t = mp.cos(angle)
        previous, current = 1, t
        for n in range(1, k):
            previous, current = (
                current,
                ((2 * n + d - 2) * t * current - n * previous) / (n + d - 2),
            )
        return function(t) * (current if k else 1) * mp.sin(angle) ** (d - 2)

    edges = sorted({0, mp.pi / 2, +mp.pi, *map(mp.acos, kinks)})
    return mp.quad(integrand, edges) / mp.beta(0.5, mp.mpf(d - 1) / 2)


def relative_errors(found, expected):
    """Compare a Spectrum with {degree: value}, beyond float64's range too."""
    errors = []
    for k, value in expected.items():
        ours = mp.ldexp(found.values.mantissa[k], int(found.values.exponent[k]))
        ours = ours if found.digits is None else found.eigenvalues[k]
        errors.append(float(abs(ours / value - 1)) if value else 0.0 if ours == 0 else 1.0)
    return errors
