"""Checks a descriptor against the headers, and fills in the values that it takes from them."""

import re
from dataclasses import replace
from difflib import get_close_matches
from typing import NamedTuple

from clang.cindex import CursorKind, TranslationUnit, TypeKind

from cuload_gen import library_file, model
from cuload_gen.library import Library, Places
from cuload_gen.model import Outcome, WrappedFunction
from cuload_gen.wrap.headers import MAIN, Headers

PLACEHOLDER = re.compile(r"\{(?P<macro>\w+)(?::0(?P<digits>\d))?\}")
ZERO_IS_SUCCESS = "0 means success in [status]; for a type where it does not, use [results_by_type]"


class Question(NamedTuple):
    """A line of C, and the entry of the descriptor to blame if it does not compile."""

    table: str
    key: str
    text: str


def _ask(headers: Headers, questions: list[Question]) -> TranslationUnit:
    unit, failed = headers.parse(question.text for question in questions)
    for index, cause in failed.items():
        table, key, _ = questions[min(index, len(questions) - 1)]
        raise library_file.mistake(headers.library, table, key, cause)
    return unit


def _numbers(headers: Headers, questions: list[Question]) -> list[int]:
    """The values of constant expressions."""
    if not questions:
        return []
    probes = [
        each._replace(text=f"enum : long long {{ cul_number{index} = (long long)({each.text}) }};")
        for index, each in enumerate(questions)
    ]
    return [
        value.enum_value
        for cursor in _ask(headers, probes).cursor.get_children()
        if cursor.kind == CursorKind.ENUM_DECL and cursor.location.file.name == MAIN
        for value in cursor.get_children()
    ]


def chosen(headers: Headers) -> tuple[Library, dict[str, int]]:
    """Applies the first [when] that holds, and fills the macros into the names of files.

    Also returns those macros with their values, each as an expression for an #if.
    """
    library = headers.library
    holds = _numbers(headers, [Question("", "when", condition) for condition, _ in library.when])
    library = next(
        (each for (_, each), yes in zip(library.when, holds, strict=True) if yes), library
    )
    if _reading(library) != _reading(headers.library):
        cause = "cannot change headers, own_headers, defines or the status type"
        raise library_file.mistake(library, "", "when", cause)
    questions = {
        macro: Question(platform, key, macro)
        for platform, places in library.places.items()
        for macro, key in _macros(places).items()
    }
    values = dict(zip(questions, _numbers(headers, list(questions.values())), strict=True))

    def value_of(placeholder: re.Match[str]) -> str:
        return str(values[placeholder["macro"]]).zfill(int(placeholder["digits"] or 0))

    def filled(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(PLACEHOLDER.sub(value_of, name) for name in names)

    def on(places: Places) -> Places:
        return replace(places, files=filled(places.files), companions=filled(places.companions))

    # Only Windows has the minor version in hipRTC's name, so only there must the headers keep it.
    elsewhere = _macros(library.linux) | _macros(library.other)
    library = replace(
        library, linux=on(library.linux), windows=on(library.windows), other=on(library.other)
    )
    return library, {
        macro if macro in elsewhere else f"defined(_WIN32) && {macro}": value
        for macro, value in values.items()
    }


def _macros(places: Places) -> dict[str, str]:
    """The macros in the names of files, each with the key that has it."""
    return {
        found["macro"]: key
        for key in ("files", "companions")
        for name in getattr(places, key)
        for found in PLACEHOLDER.finditer(name)
    }


def _reading(library: Library) -> object:
    """What was needed to read the headers, and so before any condition could be judged."""
    return library.headers, library.own_headers, library.defines, library.status.type


def results(library: Library, functions: dict[str, WrappedFunction]) -> dict[str, Question]:
    """By function, the expression that the descriptor gives it to return."""
    _check_names(library, functions)
    describers = {*library.status.names, *library.status.texts}
    given = {}
    for type_, value in library.results_by_type.items():
        for name in _returning(type_, library, functions):
            if name not in describers:
                given[name] = Question("results_by_type", type_, value)
    given |= {name: Question("results", name, value) for name, value in library.results.items()}
    return {
        name: entry._replace(text=_typed(entry.text, functions[name]))
        for name, entry in given.items()
    }


def _returning(type_: str, library: Library, functions: dict[str, WrappedFunction]) -> list[str]:
    """Goes by spelling, since a typedef of int may have a meaning that int has not."""
    types = {n: f.result_name for n, f in functions.items() if f.outcome is not Outcome.NEVER}
    names = [name for name in types if types[name].replace(" ", "") == type_.replace(" ", "")]
    if not names:
        cause = "no function returns this type"
        if nearest := get_close_matches(type_, set(types.values())):
            cause += f"; nearest: {', '.join(nearest)}"
        raise library_file.mistake(library, "results_by_type", type_, cause)
    return names


def _typed(value: str, function: WrappedFunction) -> str:
    """C++ would not take a bare number for an enum."""
    return f"({function.result_name}){value}" if re.fullmatch(r"-?\d+", value) else value


def status_enum(
    headers: Headers, functions: dict[str, WrappedFunction], given: dict[str, Question]
) -> model.Enum | None:
    """Checks the codes and the `given` results. Returns the status type if that is an enum."""
    library = headers.library
    if not library.status.type and not given:
        return None
    status = library.status_type
    questions = [
        Question("status", "type", f"typedef {status} cul_status;"),
        Question("status", "type", '_Static_assert((cul_status)1.5 == 1, "expected an integer");'),
        Question("", "name", f"const char *{library.own('cuload_last_error')}(void);"),
    ]
    for key, code in library.status.codes.items():
        if code:
            line = f'_Static_assert((cul_status)({code}) != 0, "{ZERO_IS_SUCCESS}");'
            questions.append(Question("status", key, line))
    for name, entry in given.items():
        function, value = functions[name], entry.text
        body = f"{value};" if function.outcome is Outcome.NOTHING else f"return {value};"
        line = f"{function.signature.declare(f'cul_probe_{name}')} {{ {body} }}"
        questions.append(entry._replace(text=line))
    cursors = _ask(headers, questions).cursor.get_children()
    type_ = next(c for c in cursors if c.spelling == "cul_status").type.get_canonical()
    if type_.kind == TypeKind.ENUM:
        values = tuple(
            model.Enumerator(name=c.spelling, header="", toolkit=0, value=c.enum_value, older={})
            for c in type_.get_declaration().get_children()
            if c.kind == CursorKind.ENUM_CONSTANT_DECL
        )
        return model.Enum(name=status, header="", toolkit=0, tag="", values=values)
    if library.status.names or library.status.texts:
        key = "names" if library.status.names else "texts"
        raise library_file.mistake(library, "status", key, f"{status} is no enum, so has no names")
    return None


def _check_names(library: Library, functions: dict[str, WrappedFunction]) -> None:
    status = library.status
    named = [("results", name, name) for name in library.results]
    named += [("status", key, name) for key in ("names", "texts") for name in getattr(status, key)]
    if library.recognise.symbol:
        named.append(("recognise", "symbol", library.recognise.symbol))
    for table, key, name in named:
        function = functions.get(name)
        if not function:
            cause = f"the headers have no function {name} that can be wrapped"
        elif table == "results" and function.outcome is Outcome.NEVER:
            cause = f"{name} does not return"
        elif table == "status" and not _is_describer(function, status.type):
            cause = f"expected const char *{name}({status.type})"
        else:
            continue
        raise library_file.mistake(library, table, key, cause)


def _is_describer(function: WrappedFunction, status: str) -> bool:
    return (function.result.declare(), function.c_types) == ("const char *", status)
