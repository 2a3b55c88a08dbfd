"""The class Calls: for each entry point a class, which the JVM loads at the first call."""

from collections.abc import Iterator

from cuload_gen.effects import Role
from cuload_gen.emit.java import lifetimes, roles, segments
from cuload_gen.emit.java.syntax import (
    BOXES,
    CRITICAL_WORDS,
    SEGMENT,
    SEGMENTS,
    WORDS,
    block,
    class_of,
    java_type,
    layout_of,
    library_of,
    padded,
    parameters,
    result_of,
    unsigned,
)
from cuload_gen.meaning import Lifetime, Shape
from cuload_gen.model import Api, Function, Kind, Param


def classes(api: Api) -> dict[str, str]:
    name = class_of(api, "Calls")
    members = [f"private {name}() {{}}"]
    if not api.library.status.names:
        members.append(name_of_result(api))
    members += (holder(api, function) for function in api.functions.values())
    return {name: block(f"final class {name}", members, "\n\n")}


def name_of_result(api: Api) -> str:
    cases = [f'case {code.value} -> "{code.name}";' for code in api.codes]
    switch = block("return switch (result)", [*cases, "default -> null;"]) + ";"
    return block("static String nameOf(int result)", [switch])


def holder(api: Api, function: Function) -> str:
    def method(name: str, body: list[str]) -> str:
        return block(f"static {result_of(function)} {name}({parameters(function)})", body)

    members = [f'static final Entry ENTRY = new Entry({library_of(api)}, "{function.symbol}");']
    if any(p.rule and p.rule.lifetime is Lifetime.REGISTERED for p in function.params):
        members.append("static { Callbacks.registered = true; }")
    words = [word(param) for param in function.params]
    pointers = [p.name for p in function.params if java_type(p) == SEGMENT]
    if all(words) and len(words) <= WORDS and len(pointers) <= SEGMENTS:
        downcall = list(shared_call(api, function, words, pointers))
    else:
        layouts, values = (", ".join(each) for each in zip(*map(own, function.params), strict=True))
        members.append(f"static final Signature OWN = Signature.of({layouts});")
        invoke = f"(long) OWN.handle().invokeExact(ENTRY.address(), {values})"
        rethrow = block(" catch (Throwable thrown)", ["throw Entry.unchecked(thrown);"])
        downcall = [block("try", [returning(function, invoke)]) + rethrow]

    explaining = [p for p in function.params if p.rule and (p.rule.log or p.rule.explains)]
    body = [*segments.checks(api, function), *roles.preconditions(api, function)]
    body += (f"Logs.clear({param.name});" for param in explaining if param.name in pointers)
    if plan := lifetimes.plan(api, function):
        members.append(method("direct", downcall))
        body += planned(api, function, plan)
    elif roles.role(api, function) is Role.RETAIN_PRIMARY:
        # Nearly every program starts with this, which a Call would make link a lambda.
        members.append(method("direct", downcall))
        body.append(f"return Contexts.retained(direct({function.c_args}), {function.c_args});")
    else:
        body += downcall
    if explaining:
        members.append(method("withoutLog", body))
        body = [f"int result = withoutLog({function.c_args});"]
        body += (f"if (result != Library.SUCCESS) {log(api, param)};" for param in explaining)
        body.append("return result;")
    return block(f"static final class {function.symbol}", [*members, method("call", body)])


def log(api: Api, param: Param) -> str:
    """The statement that adds to a failure what this parameter leads to."""
    value = f"Checks.count({param.name}, 8)" if java_type(param) == SEGMENT else param.name
    if not (param.rule and param.rule.log):
        return f"Logs.ofText({value})"
    text = api.functions[param.rule.log].params[-1].rule
    assert text
    return f"Logs.ofHandle({text.sized_by}.ENTRY, {param.rule.log}.ENTRY, {value})"


def returning(function: Function, downcall: str) -> str:
    return f"return ENTRY.{'result' if result_of(function) == 'int' else 'text'}({downcall});"


def planned(api: Api, function: Function, plan: lifetimes.Plan) -> Iterator[str]:
    launched = [p for p in function.params if p.rule and p.rule.shape is Shape.KERNEL_PARAMS]
    if launched and len(plan.steps) == 1:
        # A launch then needs a Call only on a driver that does not tell a kernel's parameters.
        check = f"Kernels.check({lifetimes.kernel_params(api, function, launched[0])})"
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
    api: Api, function: Function, words: list[str], pointers: list[str]
) -> Iterator[str]:
    def call(method: str, count: int, *held: str) -> str:
        passed = ", ".join([padded(words, count), *held])
        return returning(function, f"ENTRY.{method}({passed})")

    stable = [f"Arenas.isStable({segment})" for segment in pointers]
    if function.traits.never_blocks and len(words) <= CRITICAL_WORDS:
        short = " && ".join([*not_slow(api, function), "Critical.allowed()", *stable])
        yield f"if ({short}) {call('callCritical', CRITICAL_WORDS)}"
    if not pointers:
        yield call("call", WORDS)
        return
    if all(param.type.kind is not Kind.CALLBACK for param in function.params):
        yield f"if ({' && '.join(['!Callbacks.registered', *stable])}) {call('call', WORDS)}"
    unused = ["MemorySegment.NULL"] * (SEGMENTS - len(pointers))
    yield call("callHolding", WORDS, *pointers, *unused)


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
