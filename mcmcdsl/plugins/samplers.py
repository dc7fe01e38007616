"""All that a package needs to add a sampler, as docs/plugins.md describes. Ours are made of the same."""

from mcmcdsl.kernels.metric import displace
from mcmcdsl.kernels.sampler import JointKernel, Sampler
from mcmcdsl.kernels.state import Point, State, accepts, draw_momentum, evaluate, move_to, new_points, refresh
from mcmcdsl.kernels.step_size import StepSize, tune
from mcmcdsl.native.layout import FloatPointer, Struct
from mcmcdsl.native.random import normal, uniform
from mcmcdsl.runs.annealing.setting import Setting
from mcmcdsl.runs.chain import Chain
from mcmcdsl.runs.run import LogZ
from mcmcdsl.runs.sampling import Sampling
from mcmcdsl.runs.warmup.pilot import Care

__all__ = [
    "Care",
    "Chain",
    "FloatPointer",
    "JointKernel",
    "LogZ",
    "Point",
    "Sampler",
    "Sampling",
    "Setting",
    "State",
    "StepSize",
    "Struct",
    "accepts",
    "displace",
    "draw_momentum",
    "evaluate",
    "move_to",
    "new_points",
    "normal",
    "refresh",
    "tune",
    "uniform",
]
