"""The ways to draw a network's starting weights, with all that theory and training need of each."""

from dataclasses import dataclass

from spectral.errors import InputError, require_choice
from spectral.kernels.architecture import Architecture


@dataclass(frozen=True)
class Initialisation:
    """A way to start a network. Its kernel and its finite form both follow from these fields.

    Attributes:
        name: What users call it.
        copies: A run is one network, or two equal ones whose outputs are subtracted.
        pairs_units: The last hidden layer's units come in equal pairs with opposite readout.
    """

    name: str
    copies: int = 1
    pairs_units: bool = False

    @property
    def starts_at_zero(self) -> bool:
        """Whether the output cancels at step 0. If not, its covariance is the NNGP."""
        return self.copies == 2 or self.pairs_units

    def active_layers(self, architecture: Architecture) -> tuple[int, ...]:
        """List the trained layers whose tangent kernel is not 0 at step 0.

        Paired units send opposite gradients down, which silences every layer below them.
        """
        lowest = architecture.depth if self.pairs_units else 1
        return tuple(layer for layer in architecture.trained_layers if layer >= lowest)


INITIALISATIONS = {
    initialisation.name: initialisation
    for initialisation in (
        Initialisation("symmetric", pairs_units=True),
        Initialisation("mirrored", copies=2),
        Initialisation("gaussian"),
    )
}


def read_initialisation(name: str | None, architecture: Architecture) -> Initialisation:
    """Look up an initialisation that suits the architecture.

    None is "symmetric", or "mirrored" for a residual network. Both start with the output 0.
    """
    is_residual = architecture.residual is not None
    if name is None:
        name = "mirrored" if is_residual else "symmetric"
    require_choice("init", name, INITIALISATIONS)
    if is_residual and INITIALISATIONS[name].pairs_units:
        raise InputError(
            f"The {name} initialisation does not apply to a residual network: the skip path is "
            "not paired, so the output would not start at 0. Use mirrored, which is the default "
            "here, or gaussian."
        )
    return INITIALISATIONS[name]
