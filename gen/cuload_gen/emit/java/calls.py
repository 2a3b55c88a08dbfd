"""Calls.java: for each entry point a class, which the JVM loads at the first call."""

from collections.abc import Iterator

from cuload_gen.effects import Role
from cuload_gen.emit.java import lifetimes
from cuload_gen.emit.java.syntax import (
    BOXES,
    SEGMENT,
    block,
    java_type,
    layout_of,
    parameters,
    unsigned,
)
from cuload_gen.meaning import Direction, Length, Lifetime, Rule, Shape
from cuload_gen.model import Api, Function, Kind, Param

SCANS = {Shape.STRING: "string", Shape.IMAGE: "image", Shape.KERNEL_EXTRA: "launchExtra"}
# What the shared signatures of Entry.java have room for.
WORDS, CRITICAL_WORDS, SEGMENTS = 6, 4, 3
MAKING_CURRENT = ("cuCtxSetCurrent", "cuCtxPushCurrent")


def classes(api: Api) -> dict[str, str]:
    holders = (holder(api, function) for function in api.functions.values())
    return {"Calls": block("final class Calls", ["private Calls() {}", *holders], "\n\n")}


def holder(api: Api, function: Function) -> str:
    members = [f'static final Entry ENTRY = new Entry("{function.symbol}");']
    if any(p.rule and p.rule.lifetime is Lifetime.REGISTERED for p in function.params):
        members.append("static { Callbacks.registered = true; }")
    words = [word(param) for param in function.params]
    segments = [p.name for p in function.params if java_type(p) == SEGMENT]
    if all(words) and len(words) <= WORDS and len(segments) <= SEGMENTS:
        downcall = list(shared_call(api, function, words, segments))
    else:
        layouts, values = (", ".join(each) for each in zip(*map(own, function.params), strict=True))
        members.append(f"static final Signature OWN = Signature.of({layouts});")
        invoke = f"(long) OWN.handle().invokeExact(ENTRY.address(), {values})"
        rethrow = block(" catch (Throwable thrown)", ["throw Entry.unchecked(thrown);"])
        downcall = [block("try", [f"return ENTRY.result({invoke});"]) + rethrow]

    body = checks(api, function)
    if function.name in api.effects.waits_for_host:
        body.append("Critical.forbid();")
    role = lifetimes.role(api, function)
    if role is Role.CREATE_CONTEXT or function.name in MAKING_CURRENT:
        body.append(f'Checks.platformThread("{function.symbol}");')
    plan = lifetimes.plan(api, function)
    if plan or role is Role.RETAIN_PRIMARY:
        members.append(block(f"static int direct({parameters(function)})", downcall))
    if plan:
        body += planned(function, plan)
    elif role is Role.RETAIN_PRIMARY:
        # Nearly every program starts with this, which a Call would make link a lambda.
        body.append(f"return Contexts.retained(direct({function.c_args}), {function.c_args});")
    else:
        body += downcall
    members.append(block(f"static int call({parameters(function)})", body))
    return block(f"static final class {function.symbol}", members)


def planned(function: Function, plan: lifetimes.Plan) -> Iterator[str]:
    launched = [p for p in function.params if p.rule and p.rule.shape is Shape.KERNEL_PARAMS]
    if launched and len(plan.steps) == 1:
        # A launch then needs a Call only on a driver that does not tell a kernel's parameters.
        check = f"Kernels.check({lifetimes.kernel_params(function, launched[0])})"
        yield f"if ({check}) return direct({function.c_args});"
    direct = f"direct({', '.join(plan.arguments)})"
    yield "Call call = new Call();"
    yield from plan.steps
    yield f"return call.isPlain() ? {direct} : call.run(() -> {direct});"


def word(param: Param) -> str:
    """The argument as a long, or nothing if it does not travel as one."""
    java = java_type(param)
    if java == SEGMENT:
        return f"{param.name}.address()"
    if java in BOXES:
        return f"(long) {param.name}" if param.type.base.signed else unsigned(java, param.name)
    return "" if param.type.kind in (Kind.FLOAT, Kind.RECORD) else param.name


def shared_call(
    api: Api, function: Function, words: list[str], segments: list[str]
) -> Iterator[str]:
    def call(method: str, count: int, *held: str) -> str:
        passed = ", ".join([*words, *["0"] * (count - len(words)), *held])
        return f"return ENTRY.result(ENTRY.{method}({passed}));"

    stable = [f"Arenas.isStable({segment})" for segment in segments]
    if function.traits.never_blocks and len(words) <= CRITICAL_WORDS:
        short = " && ".join([*not_slow(api, function), "Critical.allowed()", *stable])
        yield f"if ({short}) {call('callCritical', CRITICAL_WORDS)}"
    if not segments:
        yield call("call", WORDS)
        return
    if all(param.type.kind is not Kind.CALLBACK for param in function.params):
        yield f"if ({' && '.join(['!Callbacks.registered', *stable])}) {call('call', WORDS)}"
    unused = ["MemorySegment.NULL"] * (SEGMENTS - len(segments))
    yield call("callHolding", WORDS, *segments, *unused)


def not_slow(api: Api, function: Function) -> Iterator[str]:
    for param in function.params:
        if param.type.kind is Kind.ENUM:
            values = api.enums[param.type.base.name].values
            slow = sorted({value.value for value in values if value.name in api.effects.slow})
            if slow:
                cases = f"case {', '.join(map(str, slow))} -> false; default -> true;"
                yield f"switch ({param.name}) {{ {cases} }}"


def own(param: Param) -> tuple[str, str]:
    """The layout and the value that the linker gets, in a signature of the function's own."""
    java = java_type(param)
    if java in BOXES:
        return "JAVA_LONG", word(param)
    return layout_of(java), param.name + ".segment()" * (param.type.kind is Kind.RECORD)


def checks(api: Api, function: Function) -> list[str]:
    ruled = [(p, p.rule) for p in function.params if p.rule and java_type(p) == SEGMENT]
    # A length that is read from a segment comes after the check of that segment.
    ruled.sort(key=lambda pair: bool(pair[1].length and pair[1].length.indirect))
    return [check(api, function, param, rule) for param, rule in ruled]


def check(api: Api, function: Function, param: Param, rule: Rule) -> str:
    subject = f'"{function.symbol}: {param.name}", {param.name}'
    if rule.shape in SCANS:
        return f"Checks.{SCANS[rule.shape]}({subject});"
    if rule.shape in (Shape.ONE, Shape.DRIVER_STRING, Shape.DRIVER_ARRAY):
        count = "1"
    elif rule.length:
        count = length(function, rule.length)
    elif rule.quotient:
        count = f"Checks.pieces({', '.join(rule.quotient)})"
    elif rule.shape is Shape.ATTRIBUTE:
        count = selected_size(api, rule)
    else:
        count = "0"
    size = max(param.type.pointee.size, 1)
    return f"Checks.{'writes' if is_written(rule) else 'reads'}({subject}, {count}, {size});"


def is_written(rule: Rule) -> bool:
    """Whether the segment itself must be writable."""
    pinned = rule.shape is Shape.BYTES and rule.direction is Direction.INOUT  # perhaps read-only
    return rule.writes and not pinned and rule.shape is not Shape.ATTRIBUTES


def length(function: Function, given: Length) -> str:
    if given.sibling is None:
        return str(given.constant)
    text, sibling = given.sibling, next(p.type for p in function.params if p.name == given.sibling)
    if given.indirect:
        text = f"Checks.count({text}, {sibling.pointee.size})"
    elif sibling.size == 4 and not sibling.base.signed:
        text = f"Integer.toUnsignedLong({text})"
    return f"Math.max(0, {text} - {given.less})" if given.less else text


def selected_size(api: Api, rule: Rule) -> str:
    sizes = {
        api.enumerators[v.enumerator].value: api.type_named(v.type).size for v in rule.variants
    }
    cases = "".join(f" case {value} -> {size};" for value, size in sizes.items())
    return f"switch ({rule.selector}) {{{cases} default -> 0; }}"
