"""Parameters and their priors."""

import math
from dataclasses import replace

from sympy import Expr

from mcmcdsl.errors import ModelError, Span
from mcmcdsl.language import syntax as s
from mcmcdsl.language.names import Names
from mcmcdsl.lowering import indexing
from mcmcdsl.lowering.builder import element
from mcmcdsl.lowering.distributions import Distribution, distribution, event_rank
from mcmcdsl.lowering.expressions import Expressions
from mcmcdsl.lowering.joint import Joint, MvNormal
from mcmcdsl.lowering.pieces import flattened
from mcmcdsl.lowering.types import describe_values, read_domain
from mcmcdsl.lowering.values import Value
from mcmcdsl.plan import Plan
from mcmcdsl.symbolic import functions as f
from mcmcdsl.symbolic.domains import Domain, Integers, Interval, Ordered, Periodic, Simplex, SumToZero
from mcmcdsl.symbolic.laws import Law
from mcmcdsl.symbolic.laws.derived import earlier, later
from mcmcdsl.symbolic.laws.real import Normal
from mcmcdsl.symbolic.nodes import ONE, Array, Read, Sum, number
from mcmcdsl.symbolic.program import Declare, Parameter, Prior, Recorded, arguments_of
from mcmcdsl.symbolic.special import LGamma
from mcmcdsl.symbolic.statements import Define, Term
from mcmcdsl.symbolic.trees import facts, unmarked, varies


def elements(context: Expressions, array: Array, target: s.Node) -> Value:
    """The elements of `array` that the left side of a statement stands for."""
    whole = Value.of(array).at(s.root(target))
    if not isinstance(target, s.Indexed):
        return whole
    chosen = indexing.indexed(context, whole, flattened(target)).at(target)
    if not isinstance(chosen.expr, Read) or any(map(varies, chosen.expr.indices)):
        raise ModelError("an index on the left side cannot depend on a parameter", target.span)
    return chosen


class Priors:
    def __init__(self, context: Expressions, names: Names, plan: Plan) -> None:
        self.context = context
        self.names = names
        self.plan = plan
        self.parameters: dict[str, Parameter] = {}
        self._implied: dict[Parameter, Domain | None] = {}  # the kind of domain that its priors call for
        self._adopted: dict[Parameter, Span] = {}

    def declare(self, name: s.Name, kind: s.Type | None, shape: list[Expr] | None = None) -> Parameter:
        context = self.context
        written = kind.shape if kind else ()
        array = context.array(name.name, shape or [context.count(each) for each in written], name.span, True)
        whole = Value.of(array).at(name)
        domain = read_domain(context, kind, whole)
        parameter = Parameter(array, name.span, domain, whole.indices, name.name in self.plan.placed_early)
        describe_values(array, domain)
        if name.name in self.names.later_priors:
            parameter.covered = context.array(name.name, array.shape, name.span)
            parameter.placed = context.array(name.name, array.shape, name.span)
            context.program.gathered.add(parameter.covered)
            context.unfinished.add(array)
        self.parameters[name.name] = parameter
        program = context.program
        program.parameters.append(parameter)
        program.recorded.append(Recorded(name.name, "parameter", array))
        program.named.add(array)
        program.gathered.add(array)
        program.axis_names[name.name] = tuple(
            each.name if isinstance(each, s.Name) else None for each in written
        )
        context.scope[name.name] = lambda node: self._read(parameter, node)
        context.emit(Declare(parameter))
        if not varies(domain.upper - domain.lower):
            room = (f.LessEqual if domain.discrete else f.Less)(domain.lower, domain.upper)
            with context.inside(whole.loops if facts(room).indices else ()):
                words = [
                    f"the domain of `{name.name}` is empty: it runs from ",
                    domain.lower,
                    " to ",
                    domain.upper,
                ]
                context.demand(room, name.span, words)
        return parameter

    def _read(self, parameter: Parameter, node: s.Node) -> Value:
        value = Value.of(parameter.array)
        if parameter.early or parameter.domain.rank or not parameter.covered or not parameter.placed:
            return value
        flat, placed = (f.IsNan(flags.at(*value.indices)) for flags in (parameter.covered, parameter.placed))
        ready = f.Or(flat, f.Not(placed))
        return value.holding(self.context.require(value.expr, ready, node.span, [], late=parameter.name))

    def prior(self, node: s.Prior) -> None:
        context, name = self.context, s.root(node.target)
        assert isinstance(name, s.Name)
        given: Distribution | None = None
        if name.name not in self.parameters:
            shape = None
            if event_rank(node.distribution) == 1 and not (node.type and node.type.shape):
                given = distribution(context, node.distribution)
                assert isinstance(given.law, Joint)
                shape = [*given.batch.shape, given.law.size()]
            self.declare(name, node.type, shape)
        parameter = self.parameters[name.name]
        target = elements(context, parameter.array, node.target)
        given = given or distribution(context, node.distribution, target)
        require_fit(given, target, f"Give it the shape: `prior {name.name}: [N] ~ ...`.")
        given.demand_one_kind()
        whole = node.target is name and not context.frames
        self._cover(parameter, target, node.target.span)
        parameter.has_prior, parameter.fully_covered = True, parameter.fully_covered or whole
        self._meet(parameter, given)
        if whole and isinstance(given.law, Law) and type(domain := parameter.domain) is Integers:
            first, last = given.law.support()
            parameter.array.bounds = tuple(
                known if facts(end).indices or varies(end) else unmarked(end)
                for known, end in zip(
                    parameter.array.bounds,
                    (later(domain.lower, first), earlier(domain.upper, last)),
                    strict=True,
                )
            )
        with context.inside(given.batch.loops):
            given.demand_valid()
            if isinstance(given.law, Joint):
                self._joint(parameter, given, given.law, given.subject(target))
            else:
                self._place(parameter, given.subject(target), given.law, node.span, hierarchical=True)
        if isinstance(given.law, Law) and parameter.domain.rank:
            self._restrict(parameter, given, given.law, whole)

    def _cover(self, parameter: Parameter, target: Value, span: Span) -> None:
        context = self.context
        if parameter.covered is None:
            return
        flag = parameter.covered.at(*target.expr.indices)
        words = [*element(target.expr), " has a prior already"]
        # In loops of its own, so that it is known before anything is placed.
        frames = [frame.around([]) for frame in (*context.frames, *target.loops)]
        with context.outside(0), context.inside(frames):
            if parameter.fully_covered:
                context.demand(f.Equal(0, 1), span, words)
            context.emit(Define(flag, context.require(ONE, f.IsNan(flag), span, words)))

    def _place(self, parameter: Parameter, x: Read, law: Law | None, span: Span, hierarchical: bool) -> None:
        context = self.context
        context.emit(Prior(parameter, x.indices, law, context.site("prior", span, x), hierarchical))
        if parameter.placed:
            context.emit(Define(parameter.placed.at(*map(unmarked, x.indices)), ONE))
        if law and not parameter.domain.rank and not parameter.domain.discrete and not law.periodic:
            domain, (first, last) = parameter.domain_at(x.indices), law.support()
            room = f.Less(later(domain.lower, first), earlier(domain.upper, last))
            if not varies(room) and domain != Interval():
                context.demand(
                    room, span, [f"the domain of `{parameter.name}` and its prior's support do not meet"]
                )

    def _meet(self, parameter: Parameter, given: Distribution) -> None:
        """Some families live on a kind of domain of their own, which a plain parameter takes on."""
        law, domain, node = given.law, parameter.domain, given.node
        if isinstance(law, Joint):
            if law.domain.discrete:
                raise ModelError(
                    f"{node.function} cannot be a prior", node.span, "Write a chain of `Binomial`s."
                )
            implied = law.domain if law.domain.rank else None
        elif law.periodic:
            implied = Periodic(number(-math.pi), number(math.pi))
        else:
            implied = Integers() if law.discrete else None
        if self._implied.setdefault(parameter, implied) != implied or (
            domain.discrete and implied != Integers()
        ):
            if domain.discrete or parameter in self._adopted or not isinstance(domain, Periodic):
                raise ModelError(f"{node.function} does not suit the domain of `{parameter.name}`", node.span)
        if isinstance(implied, Periodic) and isinstance(domain, Interval) and domain != Interval():
            turn = f.Less(f.Abs(domain.upper - domain.lower - math.tau), 1e-6)
            if not varies(turn) and not facts(turn).indices:
                self.context.demand(
                    turn, node.span, [f"{node.function} needs a window of 2 pi"], "Or use `Truncated`."
                )
                return
        if implied is None or type(domain) is type(implied) or (domain.discrete and implied.discrete):
            return
        if (
            isinstance(implied, Integers)
            and isinstance(domain, Interval)
            and not isinstance(domain, Periodic)
        ):
            implied = Integers(ONE if domain.wording == "positive" else domain.lower, domain.upper)
        elif domain != Interval() and not (
            isinstance(implied, Simplex) and domain.lower == 0 and not domain.rank
        ):
            raise ModelError(f"{node.function} does not suit the domain of `{parameter.name}`", node.span)
        parameter.domain = implied
        self._adopted[parameter] = node.span
        describe_values(parameter.array, implied)

    def _joint(self, parameter: Parameter, given: Distribution, law: Joint, row: Value) -> None:
        context, span = self.context, given.node.span
        dependent = any(map(varies, law.arguments()))
        if isinstance(law, MvNormal) and parameter.domain == Interval():

            def step(k: Expr, conditional: Law) -> Expr:
                self._place(parameter, row(k), conditional, span, hierarchical=dependent)
                return row(k)

            if (valid := given.checked(ONE)[1]) != 1:
                context.emit(Term(f.Barrier(valid), context.site("prior", span, row(1))))
            law.chain(step, row.reduced(Sum))
            return
        if dependent and not law.domain.rank and parameter.domain != Interval():
            raise _unnormalised(parameter, span)
        with context.inside(row.loops):
            self._place(parameter, row.expr, None, span, hierarchical=False)
        context.emit(Term(given.log_density(row), context.site("prior", span, row(*[1] * row.rank))))

    def _restrict(self, parameter: Parameter, given: Distribution, law: Law, whole: bool) -> None:
        """Renormalise a prior on the elements of a tied domain, where that can be done."""
        context, domain, batch, span = self.context, parameter.domain, given.batch, given.node.span
        arguments = arguments_of(law)
        shared = whole and not any(batch.indices[-1] in facts(each).indices for each in arguments)
        size = parameter.array.shape[-1]
        if isinstance(domain, Ordered) and shared:
            correction = LGamma(size + 1) - size * law.log_mass(domain.lower, domain.upper)
            first, last = law.support()
            if not any(facts(end).indices or varies(end) for end in (first, last)):
                parameter.domain = replace(domain, lower=later(domain.lower, first), upper=last)
        elif isinstance(domain, SumToZero) and shared and isinstance(law, Normal) and law.mean == 0:
            correction = f.Log(law.sd) + math.log(math.tau) / 2
            if varies(law.sd) and not facts(law.sd).indices and not parameter.covered:
                parameter.coordinate_scale = law.sd
        elif any(map(varies, arguments)):
            raise _unnormalised(parameter, span)
        else:
            return
        with context.inside(batch.loops[:-1]):
            context.emit(Term(correction, context.site("prior", span, ONE)))

    def finish(self) -> None:
        context = self.context
        for parameter, span in self._adopted.items():
            if parameter.covered:
                flags = Value.of(parameter.covered)
                words = [*element(flags.expr), " has no prior, so its domain is not clear"]
                with context.inside(flags.loops):
                    context.demand(f.Not(f.IsNan(flags.expr)), span, words, "Give the domain in its type.")
        for parameter in self.parameters.values():
            domain = parameter.domain
            unbounded = any(f.is_finite(end) == 0 for end in (domain.lower, domain.upper))
            compact = domain.rank and not isinstance(domain, Ordered | SumToZero)
            if unbounded and not (compact or parameter.has_prior or parameter.name in self.names.in_density):
                context.program.unused.append(parameter)


def require_fit(given: Distribution, target: Value, fix: str = "") -> None:
    if given.batch.rank > max(0, target.rank - given.rank):
        context = given.context
        cause = (
            f"{context.quote(given.batch)} has more axes than {context.quote(target)}, so their shapes differ"
        )
        raise ModelError(cause, given.node.span, fix)


def _unnormalised(parameter: Parameter, span: Span) -> ModelError:
    cause = f"the domain of `{parameter.name}` restricts this prior, whose normaliser would then depend on parameters"
    return ModelError(
        cause, span, "Give the prior fixed arguments, or write the whole density with `loglik`."
    )
