"""Calls.java: for each entry point a class, which the JVM loads at the first call."""

from collections.abc import Iterator

from cuload_gen.emit.java.syntax import SEGMENT, block, java_type, layout_of, parameters
from cuload_gen.meaning import Direction, Length, Lifetime, Rule, Shape
from cuload_gen.model import Api, Function, Kind, Param

BOXES = {"byte": "Byte", "short": "Short", "int": "Integer"}
SCANS = {Shape.STRING: "string", Shape.IMAGE: "image", Shape.KERNEL_EXTRA: "launchExtra"}
# What the shared signatures of Entry.java have room for.
WORDS, CRITICAL_WORDS, SEGMENTS = 6, 4, 3


def classes(api: Api) -> dict[str, str]:
    holders = (holder(api, function) for function in api.functions.values())
    return {"Calls": block("final class Calls", ["private Calls() {}", *holders], "\n\n")}


def holder(api: Api, function: Function) -> str:
    members = [f'static final Entry ENTRY = new Entry("{function.symbol}");']
    if any(p.rule and p.rule.lifetime is Lifetime.REGISTERED for p in function.params):
        members.append("static { Callbacks.registered = true; }")
    words = [word(param) for param in function.params]
    segments = [p.name for p in function.params if java_type(p) == SEGMENT]
    body = checks(api, function)
    if all(words) and len(words) <= WORDS and len(segments) <= SEGMENTS:
        body += shared_call(function, words, segments)
    else:
        layouts, values = (", ".join(each) for each in zip(*map(own, function.params), strict=True))
        members.append(f"static final java.lang.invoke.MethodHandle OWN = Entry.link({layouts});")
        invoke = f"return ENTRY.result((long) OWN.invokeExact(ENTRY.address(), {values}));"
        rethrow = block(" catch (Throwable thrown)", ["throw Entry.unchecked(thrown);"])
        body.append(block("try", [invoke]) + rethrow)
    members.append(block(f"static int call({parameters(function)})", body))
    return block(f"static final class {function.symbol}", members)


def word(param: Param) -> str:
    """The argument as a long, or nothing if it does not travel as one."""
    java = java_type(param)
    if java == SEGMENT:
        return f"{param.name}.address()"
    if java in BOXES:
        widen = "(long) {}" if param.type.base.signed else f"{BOXES[java]}.toUnsignedLong({{}})"
        return widen.format(param.name)
    return "" if param.type.kind in (Kind.FLOAT, Kind.RECORD) else param.name


def shared_call(function: Function, words: list[str], segments: list[str]) -> Iterator[str]:
    def call(method: str, count: int, *held: str) -> str:
        passed = ", ".join([*words, *["0"] * (count - len(words)), *held])
        return f"return ENTRY.result(ENTRY.{method}({passed}));"

    unheld = " && ".join(["!Callbacks.registered", *(f"Checks.isStable({s})" for s in segments)])
    if function.traits.never_blocks and len(words) <= CRITICAL_WORDS:
        yield f"if ({unheld}) {call('callCritical', CRITICAL_WORDS)}"
    elif segments and all(param.type.kind is not Kind.CALLBACK for param in function.params):
        yield f"if ({unheld}) {call('call', WORDS)}"
    if segments:
        unused = ["MemorySegment.NULL"] * (SEGMENTS - len(segments))
        yield call("callHolding", WORDS, *segments, *unused)
    else:
        yield call("call", WORDS)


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
