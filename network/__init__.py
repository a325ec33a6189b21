"""Practice: finite networks, their training, and measurements on them."""

from network.initialisation import initialise
from network.model import Network
from network.probes import DegreeProbe, Probe
from network.simulation import Simulation
from network.tangent import DriftProbe, empirical_ntk
from network.training import Runs, train

__all__ = [
    "DegreeProbe",
    "DriftProbe",
    "Network",
    "Probe",
    "Runs",
    "Simulation",
    "empirical_ntk",
    "initialise",
    "train",
]
