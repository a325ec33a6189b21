import numpy as np
import pytest
import sympy

from spectral import (
    Architecture,
    InputError,
    exact_eigenvalues,
    kernel_formula,
    nngp,
    ntk,
    spectrum,
    taylor_coefficients,
)


def test_the_depth_one_ntk_is_exact():
    kernel = ntk(Architecture(depth=1))
    # The values are those of `closed_forms.depth1_ntk`.
    assert exact_eigenvalues(kernel, max_degree=3, dim=5) == sympy.S(
        ["9/256", "1/20", "11/1024", 0]
    )
    assert exact_eigenvalues(kernel, max_degree=2, dim=2) == sympy.S(
        ["1/pi**2", "1/8", "5/(9*pi**2)"]
    )


@pytest.mark.parametrize(
    "kernel",
    [
        "polynomial(4, 0.5)",
        "arc_cosine(0)",
        "arc_cosine(1)",
        ntk(Architecture(1, "leaky_relu(0.1)", train_readout=True)),
        nngp(Architecture(1, "abs")),
    ],
)
def test_symbolic_dimension(kernel):
    values = exact_eigenvalues(kernel, max_degree=5)
    for dim in (2, 3, 10):
        numbers = [float(value.subs("d", dim)) for value in values]
        np.testing.assert_allclose(
            numbers, spectrum(kernel, dim=dim, max_degree=5).eigenvalues, rtol=1e-12
        )


@pytest.mark.parametrize("activation", ["relu", "erf", "gelu", "sin"])
def test_formula_and_taylor_coefficients(activation):
    kernel = ntk(Architecture(2, activation, bias_std=0.5))
    assert float(kernel_formula(kernel).subs("t", 0.3)) == pytest.approx(kernel(0.3), rel=1e-13)
    # SymPy's own evaluation takes a minute on these deeply nested expressions.
    coefficients = sympy.lambdify([], taylor_coefficients(kernel, max_order=3), "math", cse=True)()
    assert np.polyval(coefficients[::-1], 0.01) == pytest.approx(kernel(0.01), abs=1e-8)


@pytest.mark.parametrize("kernel", [ntk(Architecture(2)), "exp(t)", "acos(t)^2"])
def test_no_closed_form_is_refused(kernel):
    with pytest.raises(InputError, match="No exact eigenvalues"):
        exact_eigenvalues(kernel, max_degree=2)


def test_taylor_coefficients_need_smoothness_only_at_zero():
    # Near 0 this is 1/2 - t.
    assert taylor_coefficients("abs(t - 0.5)", max_order=2) == sympy.S(["1/2", -1, 0])
    with pytest.raises(InputError, match="not smooth"):
        taylor_coefficients("acos(1 - 2t^2)", max_order=2)
