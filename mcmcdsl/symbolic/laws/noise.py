"""The sources of randomness from which every draw is built."""

from mcmcdsl.native import random, variates
from mcmcdsl.symbolic.functions import variate

UNIFORM = variate(random.uniform)
NORMAL = variate(random.normal)
EXPONENTIAL = variate(random.exponential)
GAMMA = variate(variates.gamma)
LOG_GAMMA = variate(variates.log_gamma)
BINOMIAL = variate(variates.binomial)
POISSON = variate(variates.poisson)
VON_MISES = variate(variates.von_mises)
