"""The stated limits of a model. All are far above what real models need; docs/limits.md lists them."""

MAX_MODEL_CHARACTERS = 2_000_000
MAX_NESTING = 60
MAX_OPERATIONS = 50_000  # in all expressions, once `def`s are expanded; arrays of numbers count as one
MAX_ELEMENTS = 500_000_000  # of one array
MAX_PARAMETERS = 50_000_000
MAX_RANGE = 2_000_000_000  # either end of a range

# Exact kernels.
MAX_STATES = 262_144  # of positive density
MAX_COMBINATIONS = 16_777_216  # of the elements' values, allowed or not
MAX_TRANSITIONS = 30_000_000  # in the matrices of all sites together
MAX_DENSE_STATES = 2048  # up to this, a worst case is taken over every start
