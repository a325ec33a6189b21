"""Practice: finite networks, their training, and measurements on them."""

from network.adversary import adversarial_steps, attack, robust_loss
from network.initialisation import initialise
from network.model import Network
from network.probes import DegreeProbe, Probe
from network.simulation import Simulation
from network.tangent import DriftProbe, empirical_ntk
from network.training import Runs, train
from network.two_layer import TwoLayer, approximate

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
