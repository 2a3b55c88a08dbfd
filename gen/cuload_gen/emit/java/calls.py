"""Calls.java: for each entry point a class, which the JVM loads and links at the first call."""

from collections.abc import Sequence

from cuload_gen.emit.java.syntax import SEGMENT, block, java_type, layout_of, parameters
from cuload_gen.meaning import Direction, Length, Lifetime, Rule, Shape
from cuload_gen.model import Api, Function, Kind, Param

BOXES = {"byte": "Byte", "short": "Short", "int": "Integer"}
SCANS = {Shape.STRING: "string", Shape.IMAGE: "image", Shape.KERNEL_EXTRA: "launchExtra"}


def classes(api: Api) -> dict[str, str]:
    holders = (holder(api, function) for function in api.functions.values())
    return {"Calls": block("final class Calls", ["private Calls() {}", *holders], "\n\n")}


def holder(api: Api, function: Function) -> str:
    body, members = checks(api, function), []
    if any(p.rule and p.rule.lifetime is Lifetime.REGISTERED for p in function.params):
        members.append("static { Callbacks.registered = true; }")
    if function.traits.never_blocks:
        stable = [f"Checks.isStable({p.name})" for p in function.params if java_type(p) == SEGMENT]
        fast = " && ".join(["!Callbacks.registered", *stable])
        body.append(f"if ({fast}) return Critical.call({function.c_args});")
        body.append(f"return Ordinary.call({function.c_args});")
        members.append(block("static final class Critical", downcall(function, critical=True)))
        members.append(block("static final class Ordinary", downcall(function)))
        members.append(call(function, body))
    else:
        members += downcall(function, body)
    return block(f"static final class {function.symbol}", members)


def downcall(function: Function, first: Sequence[str] = (), critical: bool = False) -> list[str]:
    passed = [argument(param, critical) for param in function.params]
    layouts = "".join(f", {layout}" for layout, _ in passed)
    values = "".join(f", {value}" for _, value in passed)
    link = f'Entry.{"linkCritical" if critical else "link"}("{function.symbol}"{layouts})'
    invoke = f"return ENTRY.returned((int) ENTRY.handle().invokeExact(ENTRY.address(){values}));"
    rethrow = block(" catch (Throwable thrown)", ["throw Entry.unchecked(thrown);"])
    body = [*first, block("try", [invoke]) + rethrow]
    return [f"static final Entry ENTRY = {link};", call(function, body)]


def call(function: Function, body: list[str]) -> str:
    return block(f"static int call({parameters(function)})", body)


def argument(param: Param, critical: bool) -> tuple[str, str]:
    """The layout and the value that the linker gets."""
    java = java_type(param)
    if param.type.kind is Kind.RECORD:
        return layout_of(java), f"{param.name}.segment()"
    if java == SEGMENT and critical:
        return "JAVA_LONG", f"{param.name}.address()"
    if java in BOXES:
        # An integer has a register or stack slot of 8 bytes to itself. Linking a new signature
        # takes milliseconds, and with one width there are far fewer.
        widen = "(long) {}" if param.type.base.signed else f"{BOXES[java]}.toUnsignedLong({{}})"
        return "JAVA_LONG", widen.format(param.name)
    return layout_of(java), param.name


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
