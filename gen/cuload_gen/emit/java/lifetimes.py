"""What an entry point tells its Call: what it is given, and what the library does with that."""

from collections.abc import Iterator
from dataclasses import dataclass

from cuload_gen.effects import Role, Thing
from cuload_gen.emit.java import members, roles, segments
from cuload_gen.emit.java.members import points_at_pointers
from cuload_gen.emit.java.syntax import block, class_of, length, size_of
from cuload_gen.meaning import Direction, Lifetime, Rule, Shape
from cuload_gen.model import Api, Function, Param


@dataclass(frozen=True)
class Plan:
    steps: list[str]
    arguments: list[str]  # What the library is passed. A step may declare another for a parameter.


def plan(api: Api, function: Function) -> Plan | None:
    steps: list[str] = []
    arguments = []
    for param in function.params:
        steps += given(api, function, param, param.rule) if param.rule else []
        other = replacement(api, function, param, param.rule) if param.rule else ""
        if other:
            steps.append(f"MemorySegment {param.name}Passed = {other};")
        arguments.append(f"{param.name}Passed" if other else param.name)
    steps += ownership(api, function)
    steps += roles.steps(api, function)
    return Plan(steps, arguments) if steps else None


def given(api: Api, function: Function, param: Param, rule: Rule) -> Iterator[str]:
    what = f'"{function.symbol}: {param.name}"'
    if rule.lifetime in (Lifetime.ONCE, Lifetime.REGISTERED):
        yield f"call.keepsCallback({what}, {param.name});"
    elif rule.shape is Shape.BYTES and rule.kept:
        yield f"call.keeps({what}, {param.name});"
    elif rule.shape is Shape.OPTION_VALUES and rule.writes:
        options = f"new Options({what}, {rule.selector}, {param.name}, {length(rule.length)})"
        written = {v.enumerator for v in rule.variants if v.direction is not Direction.IN}
        bits = sum(1 << api.enumerators[name].value for name in written)
        yield options + (f".keepFor(call, {bits:#x}L);" if rule.kept else ".giveFor(call);")
    elif points_at_pointers(api, param):
        walk = f"{class_of(api, 'Members')}.{param.type.base.name}"
        present = f"{param.name}.address() != 0"
        if rule.shape is Shape.ARRAY:
            size = param.type.pointee.size
            loop = f"for (long i = 0; {present} && i < {length(rule.length)}; i++)"
            yield block(loop, [f"{walk}(call, {param.name}.asSlice(i * {size}));"])
        else:
            yield f"if ({present}) {walk}(call, {param.name});"


def ownership(api: Api, function: Function) -> Iterator[str]:
    """A callback that is registered with an object lives until the call that destroys that."""
    if not function.params:
        return
    subject = function.params[0]
    owner = f'call, "{subject.type.name}"'
    if registers_with_subject(api, function):
        yield f"Owners.gives({owner}, {subject.name});"
    elif subject.rule and subject.rule.destroys:
        givers = (each for each in api.functions.values() if registers_with_subject(api, each))
        if any(giver.params[0].type.name == subject.type.name for giver in givers):
            yield f"Owners.destroys({owner}, {subject.name});"


def registers_with_subject(api: Api, function: Function) -> bool:
    rules = (param.rule for param in function.params if param.rule)
    registers = any(rule.lifetime is Lifetime.REGISTERED for rule in rules)
    return registers and not roles.role(api, function)


def replacement(api: Api, function: Function, param: Param, rule: Rule) -> str:
    """What the library gets in place of an argument, if anything."""
    what = f'"{function.symbol}: {param.name}"'
    if rule.shape is Shape.KERNEL_PARAMS:
        return f"Kernels.checked(call, {kernel_params(api, function, param)})"
    if points_at_pointers(api, param):
        record = api.records[param.type.base.name]
        if members.has_kernel_params(api, record):
            many = f" * {length(rule.length)}" if rule.shape is Shape.ARRAY else ""
            return f"call.withSubstitutes({param.name}, {record.size}{many})"
    if rule.grows:
        return f"Spare.forLarger(call, {what}, {param.name}, {param.type.pointee.size})"
    if count := segments.untold_count(function, rule):
        array = f"{param.name}, {rule.room}, {param.type.pointee.size}"
        return f"Spare.forUntold(call, {what}, {array}, {count.name}, {size_of(count.type)})"
    if rule.shape is Shape.STRINGS and segments.is_source(api, function, param):
        return f"Sources.withoutMarks(call, {what}, {param.name}, {length(rule.length)})"
    if rule.code:
        return f"Sources.sized({what}, {param.name}, {length(rule.length)})"
    if rule.shape is Shape.IMAGE and rule.kept:
        rules = (p.rule for p in function.params if p.rule)
        options = next(r for r in rules if r.shape is Shape.OPTION_VALUES and not r.writes)
        return f"Owners.image(call, {what}, {param.name}, {length(options.length)})"
    if rule.lifetime is not Lifetime.ONCE:
        return ""
    if roles.role(api, function) is Role.ENQUEUE:
        return f"Streams.queuesCallback(call, {roles.stream(api, function)}, {param.name})"
    return f"Owners.destructor(call, {param.name})"


def kernel_params(api: Api, function: Function, param: Param) -> str:
    """The arguments of a check in Kernels."""
    kernel = roles.named(api, function, Thing.KERNEL)[0]
    return f'"{function.symbol}: {param.name}", {kernel}, {param.name}'
