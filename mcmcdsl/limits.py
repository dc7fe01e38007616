"""The stated limits of a model. All are far above what real models need; docs/limits.md lists them."""

MAX_MODEL_CHARACTERS = 2_000_000
MAX_NESTING = 60  # of brackets, and of expressions and loops within each other
MAX_OPERATIONS = 100_000  # in all expressions, once `def`s are expanded; arrays of numbers count as one
MAX_ELEMENTS = 500_000_000  # of the arrays that a model computes
MAX_PARAMETERS = 50_000_000
MAX_RANGE = 2_000_000_000  # either end of a range
MAX_PASSES = 100_000_000_000  # the product of the lengths of nested loops
