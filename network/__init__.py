"""Practice: finite networks, their training, and measurements on them."""

from network.adversarial.adversary import adversarial_steps, attack, robust_loss
from network.adversarial.two_layer import TwoLayer, approximate
from network.models.fully_connected import Network
from network.models.initialisation import initialise
from network.probes.drift import DriftProbe, empirical_ntk
from network.probes.error import DegreeProbe, Probe
from network.simulation import Simulation
from network.training import Runs, train

__all__ = [
    "DegreeProbe",
    "DriftProbe",
    "Network",
    "Probe",
    "Runs",
    "Simulation",
    "TwoLayer",
    "adversarial_steps",
    "approximate",
    "attack",
    "empirical_ntk",
    "initialise",
    "robust_loss",
    "train",
]
