"""The networks, by the name that checkpoints know them by."""

from collections.abc import Callable

from torch import nn

from training.networks.deblurnet import DeblurNet
from training.networks.degrain import Degrain
from training.networks.grainnet import GrainNet
from training.networks.hazenet import HazeNet
from training.networks.icsbp import IcsBp
from training.networks.ldanet import LdaNet
from training.networks.lmafn import Lmafn
from training.networks.srgan import Generator
from training.networks.stretch import Stretch
from training.networks.uav_det import UavDet

NETWORKS: dict[str, Callable[..., nn.Module]] = {
    "uav-det": UavDet,
    "ldanet": LdaNet,
    "lmafn": Lmafn,
    "srgan": Generator,
    "icsbp": IcsBp,
    "stretch": Stretch,
    "hazenet": HazeNet,
    "degrain": Degrain,
    "grainnet": GrainNet,
    "deblurnet": DeblurNet,
}
