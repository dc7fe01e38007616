"""The stated limits of a model. All are far above what real models need; docs/limits.md lists them."""

MAX_MODEL_CHARACTERS = 2_000_000
MAX_NESTING = 60
MAX_OPERATIONS = 50_000  # in all expressions, once `def`s are expanded; arrays of numbers count as one
MAX_ELEMENTS = 500_000_000  # of one array
MAX_PARAMETERS = 50_000_000
MAX_RANGE = 2_000_000_000  # either end of a range
