"""Practice: finite networks, their training, and measurements on them."""

from network.adversarial.pgd import attack
from network.adversarial.robust_training import adversarial_steps, robust_loss
from network.adversarial.two_layer import TwoLayer, approximate
from network.gram import gram_device
from network.models.base import Model
from network.models.fully_connected import Network
from network.models.initialisation import initialise
from network.modules.function import trained_layers
from network.modules.spectrum import ModelSpectrum, model_spectrum, model_target
from network.modules.tangent import empirical_ntk
from network.probes.base import Probe
from network.probes.degrees import DegreeProbe
from network.probes.drift import DriftProbe
from network.simulation import Simulation
from network.training import Runs, train

__all__ = [
    "DegreeProbe",
    "DriftProbe",
    "Model",
    "ModelSpectrum",
    "Network",
    "Probe",
    "Runs",
    "Simulation",
    "TwoLayer",
    "adversarial_steps",
    "approximate",
    "attack",
    "empirical_ntk",
    "gram_device",
    "initialise",
    "model_spectrum",
    "model_target",
    "robust_loss",
    "train",
    "trained_layers",
]
