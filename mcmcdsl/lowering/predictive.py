"""A model turned to prediction: each likelihood draws, and so do the priors of what training did not see."""

from dataclasses import replace
from functools import reduce

from mcmcdsl.errors import DataError, ModelError
from mcmcdsl.language import syntax as s
from mcmcdsl.lowering import missing
from mcmcdsl.lowering.builder import assemble
from mcmcdsl.lowering.distributions import distribution, event_rank
from mcmcdsl.lowering.freezing import ACROSS_ROWS, Freezing
from mcmcdsl.lowering.joint import Joint
from mcmcdsl.lowering.observations import observation
from mcmcdsl.lowering.priors import elements
from mcmcdsl.lowering.values import Value
from mcmcdsl.symbolic import functions as f
from mcmcdsl.symbolic.domains import Ordered, SumToZero
from mcmcdsl.symbolic.laws import Law, Truncated
from mcmcdsl.symbolic.laws.real import Normal
from mcmcdsl.symbolic.nodes import ONE, ZERO, Array, Select, Sum
from mcmcdsl.symbolic.ordering import in_dependency_order
from mcmcdsl.symbolic.program import Parameter, Prior, Program, Trained, arguments_of
from mcmcdsl.symbolic.statements import (
    Define,
    Demand,
    Statement,
    Term,
    arrays_read,
    arrays_written,
    keep,
    leaves,
    nested,
    without_dead,
)
from mcmcdsl.symbolic.trees import by_age, facts, substitute


class Predictive(Freezing):
    def statement(self, node: s.Node) -> None:
        if not isinstance(node, s.Loglik | s.Proposal | s.Init):
            super().statement(node)
        if isinstance(node, s.Prior):
            self._draw_rows(node)

    def _likelihood(self, node: s.Likelihood) -> None:
        observed = self.value(node.observed)
        given = distribution(self, node.distribution, observed)
        with self.inside(given.batch.loops):
            x = given.subject(observed)
            row: Value = x if given.rank else Value(x)
            self._refuse_across_rows(row, node.distribution)
            drawn = self.stored(given.draw(row.shape[-1] if given.rank else None), node.span, copy=True)
            site = self.site("likelihood", node.span, ONE)
            whole = (
                isinstance(given.law, Joint)
                and given.law.domain.discrete
                or getattr(given.law, "discrete", False)
            )
            place = observation(self, site, row, node.observed)
            self.program.observations.append(replace(place, drawn=drawn(*row.indices), integer=whole))
            self.emit(
                *nested(row.loops, Demand(missing.excused(row.expr)[0])), Term(drawn(*[1] * row.rank), site)
            )

    def _refuse_across_rows(self, row: Value, law: s.Node) -> None:
        if any(self.is_new_rows(size, law.span) or self.changes(size) for size in row.shape):
            cause = "this distribution ties the rows or groups together, so new ones have none of their own"
            raise ModelError(cause, law.span, ACROSS_ROWS)

    def _trained(self, parameter: Parameter) -> Trained:
        if parameter not in self.program.trained:
            twin, array = self.training.twin(parameter.array), parameter.array
            unseen = [ONE] * self.forecast.from_prior
            for index, size, earlier in zip(parameter.indices, array.shape, twin.shape, strict=True):
                if self.is_new_rows(size, parameter.span):
                    unseen = [ONE]
                elif self.changes(size):
                    unseen.append(f.Less(earlier, index))
                elif size != earlier:
                    words = [
                        f"an axis of `{parameter.name}` had the length ",
                        earlier,
                        " in training, but has ",
                    ]
                    with self.outside(0):
                        self.demand(
                            f.Equal(size, earlier), parameter.span, [*words, size, " in the new data"]
                        )
            fresh = ONE if ONE in unseen else reduce(f.Or, unseen or [ZERO])
            self.program.trained[parameter] = Trained(twin, fresh)
        return self.program.trained[parameter]

    def _draw_rows(self, node: s.Prior) -> None:
        """Of a tied domain, if that can be done exactly. The routine's reading draws single elements."""
        parameter = self._parameter(node.target)
        trained, domain = self._trained(parameter), parameter.domain
        target = elements(self, parameter.array, node.target)
        if trained.fresh == 0:
            return
        if rank := event_rank(node.distribution):
            self._refuse_across_rows(target.part(*target.indices[:-rank]), node.distribution)
        if not domain.rank:
            return
        given = distribution(self, node.distribution, target)
        if isinstance(given.law, Joint):
            drawn = (
                self._drawn(node.distribution, target) if type(given.law.support) is type(domain) else None
            )
        else:
            shared = not any(
                given.batch.indices[-1] in facts(each).indices for each in arguments_of(given.law)
            )
            drawn = (
                self._tied_draw(parameter, given.law, given.batch)
                if shared and parameter.fully_covered
                else None
            )
        if drawn:
            at = target.expr.indices
            fresh = substitute(trained.fresh, dict(zip(parameter.indices, at, strict=True)))
            value = Select(fresh, drawn(*target.indices), trained.array.at(*at))
            self.emit(*nested(target.loops, Define(target.expr, value)))

    def _tied_draw(self, parameter: Parameter, law: Law, batch: Value) -> Value | None:
        """From elements that share one law: sorted, or centred. A new group does not move the old ones."""
        domain, span, size = parameter.domain, parameter.span, batch.shape[-1]
        *leading, last = batch.indices
        if isinstance(domain, SumToZero) and isinstance(law, Normal):
            x = self.stored(batch.holding(law.draw()), span, copy=True)
            if self.changes(size) and not self.forecast.from_prior and not self.is_new_rows(size, span):
                return x.holding(x.expr - law.mean)
            return x.holding(x.expr - f.Divide(Sum.over(size, lambda k: x(*leading, k)), size))
        if not isinstance(domain, Ordered) or self.changes(size):
            return None
        x = self.stored(batch.holding(Truncated(law, domain.lower, domain.upper).draw()), span, copy=True)
        below = self.stored(x.holding(Sum.over(size, lambda k: f.Less(x(*leading, k), x.expr))), span)
        return batch.holding(
            Sum.over(size, lambda k: Select(f.Equal(below(*leading, k), last - 1), x(*leading, k), 0))
        )

    def finish(self) -> Program:
        written = in_dependency_order(assemble(self.entries), self.program.gathered)
        for parameter in self.program.parameters:
            self._demand_drawable(parameter, written)
        twins = self.training.definitions(written)
        program = super().finish()
        absent = {array for array in program.bound if program.keys[array] in self.forecast.absent}
        program.recorded = [
            each
            for each in program.recorded
            if each.role == "parameter"
            or (each.role == "expect" and absent.isdisjoint(_sources(written, each.array)))
        ]
        program.statements = self._needed([*twins, *program.statements])
        for array in by_age(
            absent & arrays_read(keep(program.statements, lambda leaf: not isinstance(leaf, Demand)))
        ):
            cause = f"the predictions depend on `{array.label}`, but the new data has none"
            fix = "Give it. A response is needed too, if it is read on the right of `~`."
            raise DataError(cause, program.spans[array], fix)
        return program

    def _needed(self, statements: list[Statement]) -> list[Statement]:
        """Without the density, and what only that reads: the new data need not suit it."""
        program = self.program
        statements = keep(
            statements, lambda leaf: not isinstance(leaf, Term) or leaf.site.role == "likelihood"
        )
        sizes = [a for a in arrays_written(statements) if a.integer and not a.shape and not a.varying]
        flags = [each for p in program.parameters for each in (p.covered, p.placed) if each]
        return without_dead(statements, [*(each.array for each in program.recorded), *sizes, *flags])

    def _demand_drawable(self, parameter: Parameter, statements: list[Statement]) -> None:
        fresh, domain, array = self._trained(parameter).fresh, parameter.domain, parameter.array
        if fresh == 0:
            return
        own = [leaf for leaf in leaves(statements) if isinstance(leaf, Prior) and leaf.parameter is parameter]
        drawn = any(isinstance(leaf, Define) and array in leaf.written() for leaf in leaves(statements))
        energies = [each for each in self.program.recorded if each.role == "energy"]
        flat = f.IsNan(parameter.covered.at(*parameter.indices)) if parameter.covered else ONE * (not own)
        bounded = ZERO if domain.rank else f.is_finite(domain.upper - domain.lower)
        obstacles = {
            "an energy acts on it": ONE * any(array in _sources(statements, each.array) for each in energies),
            "its priors are not in the order in which they could be drawn": ONE * parameter.early,
            "it has no prior": f.all_of(flat, f.Not(bounded)),
            "its domain restricts its prior": ONE
            * (not drawn if domain.rank else any(not each.law for each in own)),
        }
        with self.inside(Value(ONE, parameter.indices, array.shape).loops):
            for obstacle, holds in obstacles.items():
                words = [f"new values of `{parameter.name}` cannot be drawn, since {obstacle}"]
                self.demand(f.Not(f.all_of(fresh, holds)), parameter.span, words)


def _sources(statements: list[Statement], array: Array) -> set[Array]:
    """All that an array is computed from, as far back as the parameters."""
    definitions = keep(statements, lambda leaf: bool(leaf.written()) and not isinstance(leaf, Prior))
    return arrays_read(without_dead(definitions, [array]))
