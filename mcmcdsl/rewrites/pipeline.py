"""The rewrites, in the order that they run."""

from collections.abc import Callable, Sequence

from mcmcdsl.rewrites.borders import peel_borders
from mcmcdsl.rewrites.clashes import sum_clashes
from mcmcdsl.rewrites.copies import drop_copies
from mcmcdsl.rewrites.cutoffs import use_cells
from mcmcdsl.rewrites.forward import rescale_forward
from mcmcdsl.rewrites.fusion import fuse_sums
from mcmcdsl.rewrites.gaussian import reduce_gaussian
from mcmcdsl.rewrites.inline import inline, prune
from mcmcdsl.rewrites.interchange import interchange
from mcmcdsl.rewrites.masks import skip_zeros
from mcmcdsl.rewrites.normalised import drop_normalisers
from mcmcdsl.rewrites.repeats import merge_repeats
from mcmcdsl.rewrites.stable import stabilise
from mcmcdsl.rewrites.stops import count_stops
from mcmcdsl.rewrites.sums import split_sums
from mcmcdsl.rewrites.tabulate import tabulate
from mcmcdsl.rewrites.unroll import unroll
from mcmcdsl.symbolic.procedure import Procedure

Rewrite = Callable[[Procedure], Procedure]

ALGEBRA: tuple[Rewrite, ...] = (inline, unroll, stabilise)
ALL: tuple[Rewrite, ...] = (
    inline,
    drop_normalisers,
    fuse_sums,
    rescale_forward,
    unroll,
    stabilise,
    sum_clashes,
    skip_zeros,
    use_cells,
    interchange,
    split_sums,
    reduce_gaussian,
    merge_repeats,
    drop_copies,
    count_stops,
    peel_borders,
    tabulate,
    prune,
)


def rewrite(procedure: Procedure, rewrites: Sequence[Rewrite] = ALL) -> Procedure:
    for each in rewrites:
        procedure = each(procedure)
    return procedure
