"""The class Calls: for each entry point a class, which the JVM loads at the first call."""

from collections.abc import Iterator

from cuload_gen.effects import Role
from cuload_gen.emit.java import critical, lifetimes, roles, segments
from cuload_gen.emit.java.syntax import (
    BOXES,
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
    word_at,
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
    downcall = [*without_marks(api, function), *downcalls(api, function)]
    if needs_own_signature(function):
        members.append(own_signature(function))

    explaining = [p for p in function.params if p.rule and (p.rule.log or p.rule.explains)]
    body = [*segments.checks(api, function), *roles.preconditions(api, function)]
    body += (f"Logs.clear({param.name});" for param in explaining if java_type(param) == SEGMENT)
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
    value = word_at(param.name) if java_type(param) == SEGMENT else param.name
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


def pointers(function: Function) -> list[str]:
    return [param.name for param in function.params if java_type(param) == SEGMENT]


def fits_words(function: Function) -> bool:
    return len(function.params) <= WORDS and all(map(word, function.params))


def needs_own_signature(function: Function) -> bool:
    return not fits_words(function) or len(pointers(function)) > SEGMENTS


def without_marks(api: Api, function: Function) -> Iterator[str]:
    for param in function.params:
        is_one_text = param.rule and param.rule.shape is not Shape.STRINGS
        if is_one_text and segments.is_source(api, function, param):
            yield f"{param.name} = Sources.withoutMark({param.name});"


def downcalls(api: Api, function: Function) -> Iterator[str]:
    """The ways to call the function, fastest first. The last has no condition."""

    def shared(method: str, *held: str) -> str:
        passed = padded([word(param) for param in function.params], *held)
        return returning(function, f"ENTRY.{method}({passed})")

    if not fits_words(function):
        yield own_call(function)
        return
    held = pointers(function)
    stable = [f"Arenas.isStable({segment})" for segment in held]
    if not held:
        yield shared(critical.method(api, function))
        return
    if critical.is_critical(api, function):
        yield f"if ({' && '.join(stable)}) {shared('callCritical')}"
    elif all(param.type.kind is not Kind.CALLBACK for param in function.params):
        yield f"if ({' && '.join(['!Callbacks.registered', *stable])}) {shared('call')}"
    if needs_own_signature(function):
        yield own_call(function)
    else:
        yield shared("callHolding", *held, *["MemorySegment.NULL"] * (SEGMENTS - len(held)))


def own_signature(function: Function) -> str:
    """In a class of its own, so that only a call that needs the signature links it."""
    types = (java_type(param) for param in function.params)
    layouts = ", ".join("JAVA_LONG" if java in BOXES else layout_of(java) for java in types)
    field = f"static final Signature SIGNATURE = Signature.of({layouts});"
    return block("static final class Own", [field])


def own_call(function: Function) -> str:
    def value(param: Param) -> str:
        if param.type.kind is Kind.RECORD:
            return f"{param.name}.segment()"
        return word(param) if java_type(param) in BOXES else param.name

    values = ", ".join(map(value, function.params))
    invoke = f"(long) Own.SIGNATURE.handle().invokeExact(ENTRY.address(), {values})"
    rethrow = block(" catch (Throwable thrown)", ["throw Entry.unchecked(thrown);"])
    return block("try", [returning(function, invoke)]) + rethrow
