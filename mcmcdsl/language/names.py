"""The checker of names: each is declared once, before it is used, and used where it may be."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from mcmcdsl.errors import ModelError, Span, suggestion
from mcmcdsl.language import syntax as s

PREDEFINED = ("pi", "inf")
_REPEATABLE = (s.Prior, s.Let, s.Likelihood, s.Loglik, s.Proposal, s.Init, s.Block)
_TRANSFORMED = (
    "A prior on an expression would need a Jacobian. Give the parameter the matching distribution "
    "(LogNormal for a normal log), or make the expression the parameter and get the other with `let`."
)


@dataclass
class Names:
    varying: set[str] = field(default_factory=set)  # depend on a parameter, or are drawn
    pieces: Counter[str] = field(default_factory=Counter)  # how many `let a[...]` statements each has
    later_priors: set[str] = field(default_factory=set)  # declared by `param`, given a prior later
    in_density: set[str] = field(default_factory=set)  # read by a prior, likelihood or energy
    structural: set[str] = field(default_factory=set)  # set a shape, a range, an index or a power


@dataclass(frozen=True)
class _Entry:
    kind: str
    span: Span
    reads: set[str] = field(default_factory=set)  # the top-level names that its value depends on


def check_names(statements: tuple[s.Node, ...]) -> Names:
    checker = _Checker()
    for statement in statements:
        checker.statement(statement)
    return checker.finish()


class _Checker:
    def __init__(self) -> None:
        self.names = Names()
        self.top: dict[str, _Entry] = {}
        self.scopes = [self.top]
        self.functions: dict[str, _Entry] = {}
        self.defining: str | None = None
        self.proposed: set[str] | None = None  # inside a proposal, the names drawn so far
        self.drawn_uses: list[tuple[set[str], Span]] = []

    def finish(self) -> Names:
        names = self.names
        kinds = {name: entry.kind for name, entry in self.top.items()}
        if "parameter" not in kinds.values():
            raise ModelError("the model has no parameter", Span(1, 1), "Declare one with `prior` or `param`.")
        drawn = {name for name in kinds if kinds[name] == "drawn"}
        for reads, span in self.drawn_uses if drawn else ():
            if used := self._closure(reads) & drawn:
                raise ModelError(f"`{min(used)}` is drawn afresh, so only a later `expect` may use it", span)
        moving = drawn | {name for name in kinds if kinds[name] == "parameter"}
        names.varying = {name for name in kinds if self._closure({name}) & moving}
        names.in_density = self._closure(names.in_density)
        names.structural = self._closure(names.structural)
        return names

    def _closure(self, names: set[str]) -> set[str]:
        found, waiting = set(names), list(names)
        while waiting:
            new = self.top[waiting.pop()].reads - found
            found |= new
            waiting += new
        return found

    def _find(self, name: str) -> _Entry | None:
        return next((scope[name] for scope in reversed(self.scopes) if name in scope), None)

    def _declare(self, name: s.Name, kind: str, reads: set[str] | None = None, top: bool = True) -> None:
        if earlier := self._find(name.name):
            cause = f"`{name.name}` is declared already, on line {earlier.span.line}"
            raise ModelError(cause, name.span, "Choose another name.")
        if name.name == "inf":
            raise ModelError("`inf` is predefined", name.span, "Choose another name.")
        (self.top if top else self.scopes[-1])[name.name] = _Entry(kind, name.span, reads or set())

    @contextmanager
    def _repeating(self, repeat: s.Repeat) -> Iterator[set[str]]:
        self.scopes.append({})
        reads: set[str] = set()
        for each in repeat.ranges:
            reads |= self._structural(each.first, each.last)
            # An index may hide a top-level name, as `for k in 1..K` does a column called k.
            if each.variable.name in self.scopes[-1]:
                raise ModelError(f"`{each.variable.name}` is an index already", each.variable.span)
            self.scopes[-1][each.variable.name] = _Entry("index", each.variable.span)
        yield reads | self.reads(repeat.condition)
        self.scopes.pop()

    def _structural(self, *nodes: s.Node | None) -> set[str]:
        reads = self.reads(*nodes)
        self.names.structural |= reads
        return reads

    def reads(self, *nodes: s.Node | None) -> set[str]:
        """Check expressions, and give the top-level names whose values they read."""
        return {name for node in nodes if node for name in self._reads(node)}

    def _reads(self, node: s.Node) -> set[str]:
        match node:
            case s.Name(_, name):
                entry = self._find(name)
                if entry is None and name not in PREDEFINED:
                    raise self._undeclared(node)
                return set() if entry is None else {name} if entry is self.top.get(name) else entry.reads
            case s.Primed(span, name):
                if self.proposed is None or name not in self.proposed:
                    cause = f"`{name}'` is a proposed value, and none has been drawn here"
                    raise ModelError(cause, span, "For a transpose, write `transpose(A)`.")
                return {name}
            case s.Generator(_, body, repeat):
                with self._repeating(repeat) as reads:
                    return reads | self.reads(body)
            case s.Conditional(span, _, _, None):
                raise ModelError("this `if` has no `else`", span, "Write `a if condition else b`.")
            case s.Call():
                return self._call(node)
            case s.Slice(_, first, last):
                return self._structural(first, last)
            case s.Chain(_, (base, exponent), (s.Operator(_, "^"),)):
                return self.reads(base) | self._structural(exponent)
        return self.reads(*s.children(node))

    def _call(self, call: s.Call) -> set[str]:
        reads = self.reads(*call.arguments)
        if call.function == self.defining:
            cause = f"`{call.function}` calls itself, and a `def` cannot be recursive"
            raise ModelError(
                cause, call.span, "Write a recurrence: `let a[t] = ... a[t - 1] ... for t in 2..T`."
            )
        if call.function in self.functions:
            return reads | self.functions[call.function].reads
        if call.function == "grad" and self.proposed is None:
            raise ModelError("`grad` belongs in a `proposal`", call.span)
        if call.function in ("eye", "zeros", "ones"):
            self.names.structural |= reads
        return set() if call.function == "len" else reads

    def _undeclared(self, node: s.Name) -> ModelError:
        if node.name in self.functions:
            return ModelError(f"`{node.name}` is a function", node.span, f"Call it: `{node.name}(...)`.")
        known = [name for scope in self.scopes for name in scope]
        fix = (
            suggestion(node.name, known)
            or "Declare it above with `data`, `const`, `param`, `prior` or `let`."
        )
        return ModelError(f"`{node.name}` is not declared", node.span, fix)

    def _undrawn(self, node: s.Node, *values: s.Node | None) -> set[str]:
        reads = self.reads(*values)
        self.drawn_uses.append((reads, node.span))
        return reads

    def statement(self, node: s.Node) -> None:
        if len(self.scopes) > 1 and not isinstance(node, _REPEATABLE):
            raise ModelError("this statement cannot be repeated", node.span, "Move it out of the block.")
        match node:
            case s.Data(_, name, kind, value):
                self._declare_sizes(kind)
                self._declare(name, "data", self._type(node, kind) | self.reads(value))
            case s.Param(_, name, kind):
                self._type(node, kind)
                self._declare(name, "parameter")
            case s.Prior():
                self._prior(node)
            case s.Let():
                self._let(node)
            case s.Def():
                self._def(node)
            case s.Likelihood() | s.Loglik():
                self.names.in_density |= self._undrawn(node, *s.children(node))
            case s.Energy(_, name, value):
                self._declare(name, "energy", self._undrawn(node, value))
                self.names.in_density.add(name.name)
            case s.Expect(_, name, None):
                self.reads(name)
            case s.Expect(_, name, value, drawn):
                self._declare(name, "drawn" if drawn else "expect", self.reads(value))
            case s.Proposal():
                self._proposal(node)
            case s.Init(_, target, value):
                self._parameter(target, s.Name, "`init` sets a parameter, or its elements")
                self._undrawn(node, target, value)
            case s.Block(_, repeat, body, braces):
                if not braces and isinstance(body[0], s.Let) and isinstance(body[0].target, s.Name):
                    fix = "Index it: `let a[i] = ... for i in 1..N`."
                    raise ModelError("a repeated `let` would define this name many times", node.span, fix)
                with self._repeating(repeat):
                    for each in body:
                        self.statement(each)

    def _declare_sizes(self, kind: s.Type | None) -> None:
        counted = kind.arguments[-1:] if kind and kind.domain in ("int", "category") else ()
        for size in (*counted, *kind.shape) if kind else ():
            if isinstance(size, s.Name) and size.name not in self.top and size.name not in PREDEFINED:
                self._declare(size, "data")

    def _type(self, node: s.Node, kind: s.Type | None) -> set[str]:
        if kind is None:
            return set()
        bounds = self._undrawn(node, *kind.arguments)
        self.names.in_density |= bounds
        if kind.domain in ("int", "category"):
            self.names.structural |= bounds
        self._structural(*kind.shape)
        return set()

    def _parameter(self, target: s.Node, form: type[s.Name | s.Primed], rule: str, fix: str = "") -> str:
        base = s.root(target)
        if not isinstance(base, form):
            raise ModelError(rule, target.span, fix)
        entry = self._find(base.name)
        if entry is None:
            error = self._undeclared(s.Name(base.span, base.name))
            error.fix = suggestion(base.name, self.top) or f"Declare it first: `param {base.name}: [N]`."
            raise error
        if entry.kind != "parameter":
            fix = "An observation goes in a `likelihood`." if entry.kind == "data" else fix
            raise ModelError(f"`{base.name}` is not a parameter, and {rule}", base.span, fix)
        return base.name

    def _prior(self, node: s.Prior) -> None:
        target = node.target
        self._type(node, node.type)
        reads = self._undrawn(node, node.distribution)
        if isinstance(target, s.Name) and (node.type or not self._find(target.name)):
            if len(self.scopes) > 1:
                fix = f"Declare `param {target.name}: [N]`, then repeat `prior {target.name}[i] ~ ...`."
                raise ModelError("a repeated `prior` cannot declare a parameter", target.span, fix)
            self._declare(target, "parameter")
        elif node.type:
            raise ModelError("only a new name takes a type", node.type.span, "Write `prior a: [N] ~ ...`.")
        else:
            rule = "the left side of `prior` is a parameter, or its elements"
            self.names.later_priors.add(self._parameter(target, s.Name, rule, _TRANSFORMED))
        self.names.in_density |= reads | self.reads(target)

    def _let(self, node: s.Let) -> None:
        target, base = node.target, s.root(node.target)
        if not isinstance(base, s.Name):
            raise ModelError(
                "the left side of `let` is a name, or its elements",
                target.span,
                "For a function, write `def`.",
            )
        if target is base:
            self._declare(base, "let", self.reads(node.value), top=len(self.scopes) == 1)
            return
        if not self.names.pieces[base.name]:
            self._declare(base, "let")
        self.names.pieces[base.name] += 1
        self.top[base.name].reads.update(self.reads(target, node.value))

    def _def(self, node: s.Def) -> None:
        name = node.name.name
        if name in self.functions:
            cause = f"the function `{name}` is declared already, on line {self.functions[name].span.line}"
            raise ModelError(cause, node.span, "Choose another name.")
        self.scopes.append({each.name: _Entry("argument", each.span) for each in node.parameters})
        if len(self.scopes[-1]) < len(node.parameters):
            raise ModelError(f"two arguments of `{name}` share a name", node.span)
        self.defining, self.proposed = name, set()
        self.functions[name] = _Entry("function", node.span, self.reads(node.body))
        self.defining = self.proposed = None
        self.scopes.pop()

    def _proposal(self, node: s.Proposal) -> None:
        self.proposed = set()
        for draw in node.draws:
            self._undrawn(node, draw.distribution)
            rule, fix = "a proposal draws a parameter's new value", "Write `proposal x' ~ Normal(x, 1)`."
            self.proposed.add(self._parameter(draw.target, s.Primed, rule, fix))
            self.reads(draw.target)
        self.proposed = None
