"""Reads a spec, such as spec/cuda.json, into the model. docs/spec.md describes the format."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from cuload_gen import model
from cuload_gen.c_types import ENUM_SIZE, POINTER_SIZE, Row, Signature
from cuload_gen.errors import InputError
from cuload_gen.files import read_text
from cuload_gen.library import Library
from cuload_gen.model import Api, Base, Binding, Kind, Type, View

FORMAT = 1
MODES = {"legacy": False, "per_thread": True}

Json = dict[str, Any]
T = TypeVar("T")


def load(path: Path, library: Library) -> Api:
    """The facts alone: no parameter has its rule yet."""
    try:
        spec = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: {error.msg}") from None
    found = spec.get("format") if isinstance(spec, dict) else None
    if found != FORMAT:
        raise InputError(f"{path}: expected a spec of format {FORMAT}, found format {found}")
    reader = _Reader(spec, library)
    try:
        return reader.api()
    except KeyError as error:
        raise InputError(f"{path}: {reader.entry}: {error} is missing or unknown") from None
    except (TypeError, ValueError, AttributeError, RecursionError) as error:
        raise InputError(f"{path}: {reader.entry}: malformed: {error}") from None


class _Reader:
    def __init__(self, spec: Json, library: Library) -> None:
        self.spec, self.library = spec, library
        self.entry = "top level"
        self.types: dict[str, model.TypeDeclaration] = {}
        self.bases = dict(model.BUILTINS)

    def api(self) -> Api:
        toolkits = tuple(self.spec["toolkits"])
        majors = model.majors_of(self.library, toolkits)
        self.views = [(major, mode) for major in majors for mode in (False, True)]
        # Nested records enter self.types on the way.
        self.types |= self.section("types", self.declaration)
        functions = self.section("functions", self.function)
        return Api(
            self.library,
            toolkits,
            tuple(sorted({function.header for function in functions.values()})),
            self.types,
            {name: self.base(name) for name in (*model.BUILTINS, *self.types)},
            self.section("constants", self.constant),
            functions,
            self.section("names", self.bindings),
            self.section("pointer_aliases", lambda _, majors: _by_view(majors)),
        )

    def section(self, key: str, read: Callable[[str, Json], T]) -> dict[str, T]:
        entries = {}
        for name, entry in self.spec[key].items():
            self.entry = name
            entries[name] = read(name, entry)
        self.entry = "top level"
        return entries

    def base(self, name: str) -> Base:
        if name not in self.bases:
            entry = self.spec["types"][name]
            match entry["kind"]:
                case "alias" | "foreign":
                    target = entry["target"]
                    base = model.ADDRESS if target.get("pointers") else self.use(target).base
                    stem = self.library.ready.device_pointer
                    if stem and name.startswith(stem):
                        base = replace(base, kind=Kind.DEVICE_POINTER)
                case "struct" | "union":
                    base = Base(name, Kind.RECORD, entry["size"])
                case "enum":
                    signed = any(each["value"] < 0 for each in entry["values"])
                    base = Base(name, Kind.ENUM, ENUM_SIZE, signed)
                case kind:
                    base = Base(name, Kind(kind), POINTER_SIZE)
            self.bases[name] = base
        return self.bases[name]

    def use(self, use: Json) -> Type:
        return read_use(use, self.base)

    def params(self, entry: Json) -> tuple[model.Param, ...]:
        return _params(entry, self.base)

    def declaration(self, name: str, entry: Json) -> model.TypeDeclaration:
        common = _common(name, entry)
        match entry["kind"]:
            case "alias" | "foreign":
                older = {major: self.use(target) for major, target in _older(entry).items()}
                return model.Alias(**common, target=self.use(entry["target"]), older=older)
            case "handle":
                return model.Handle(**common, tag=entry["tag"])
            case "callback":
                result = self.use(entry["result"])
                return model.Callback(**common, result=result, params=self.params(entry))
            case "enum":
                values = tuple(
                    model.Enumerator(
                        **_common(v["name"], entry | v),
                        value=v["value"],
                        older=_older(v),
                        history=_history(v),
                    )
                    for v in entry["values"]
                )
                return model.Enum(**common, tag=entry.get("tag", ""), values=values)
            case "struct" | "union":
                return self.record(common, entry, nested=False)
        raise KeyError(entry["kind"])

    def record(self, common: Json, entry: Json, nested: bool) -> model.Record:
        members = []
        for index, member in enumerate(entry["members"]):
            if _is_nested_record(member):
                name = f"{common['name']}_{member.get('name', f'anonymous{index}')}"
                self.types[name] = self.record(common | {"name": name}, member["type"], nested=True)
                self.bases[name] = Base(name, Kind.RECORD, member["type"]["size"])
                member = member | {"type": name}
            members.append(model.Member(member.get("name", ""), self.use(member), member["offset"]))
        return model.Record(
            **common,
            tag=entry.get("tag", ""),
            union=entry["kind"] == "union",
            nested=nested,
            size=entry["size"],
            align=entry["align"],
            older=_older(entry),
            members=tuple(members),
        )

    def constant(self, name: str, entry: Json) -> model.Constant:
        return model.Constant(
            **_common(name, entry),
            type=self.use({"type": "int"} | entry),
            value=0 if "text" in entry else entry["value"],
            enumerator=entry.get("enumerator", ""),
            text=entry.get("text"),
            history=_history(entry),
        )

    def function(self, symbol: str, entry: Json) -> model.Function:
        prefix = self.library.ready.pointer_prefix
        parts = [entry["name"], f"v{entry['since']}", entry.get("stream")]
        return model.Function(
            **_common(entry["name"], entry),
            symbol=symbol,
            stream=entry.get("stream", ""),
            since=entry["since"],
            deprecated=entry.get("deprecated", 0),
            dropped=entry.get("dropped", 0),
            platforms=tuple(entry.get("platforms", model.PLATFORMS)),
            result=self.use(entry.get("result", {"type": self.library.status.type})),
            params=self.params(entry),
            pointer_type=prefix + "_".join(filter(None, parts)) if prefix else "",
            synonyms=tuple(entry.get("synonyms", ())),
        )

    def bindings(self, name: str, majors: Json) -> dict[View, Binding]:
        targets = _by_view(majors)
        bindings = {}
        for major, per_thread in self.views:
            target = targets[major, per_thread]
            symbol = self.spec["wrappers"].get(target, target)
            if symbol not in self.spec["functions"]:
                raise KeyError(symbol)
            macro = target != name or majors[str(major)].get("macro", False)
            wrapper = target if target != symbol else ""
            bindings[major, per_thread] = Binding(symbol, wrapper, macro)
        return bindings


def _is_nested_record(use: Json) -> bool:
    return isinstance(use["type"], dict) and "members" in use["type"]


def read_use(use: Json, base_of: Callable[[str], Base]) -> Type:
    inner = use["type"]
    if isinstance(inner, str):
        plain = Type(inner, base_of(inner))
    elif inner["kind"] == "array":
        row = Row(read_use(inner["element"], base_of), inner["length"])
        plain = Type("", Base("", Kind.ARRAY, 0), of=row)
    else:
        plain = Type("", Base("", Kind.FUNCTION, 0), of=read_signature(inner, base_of))
    return replace(
        plain,
        const=use.get("const", False),
        volatile=use.get("volatile", False),
        pointers=use.get("pointers", 0),
        qualifiers=tuple(use.get("qualifiers", ())),
        dims=tuple(use.get("dims", ())),
    )


def read_signature(entry: Json, base_of: Callable[[str], Base]) -> Signature:
    result, params = read_use(entry["result"], base_of), _params(entry, base_of)
    return Signature(result, params, entry.get("variadic", False), entry.get("attributes", ""))


def _params(entry: Json, base_of: Callable[[str], Base]) -> tuple[model.Param, ...]:
    return tuple(model.Param(p.get("name", ""), read_use(p, base_of)) for p in entry["params"])


def _history(entry: Json) -> dict[int, int]:
    return {int(release): value for release, value in entry.get("history", {}).items()}


def _common(name: str, entry: Json) -> Json:
    known = {"name": name, "header": entry.get("header", ""), "toolkit": entry["toolkit"]}
    return known | {"internal": entry.get("internal", False)}


def _older(entry: Json) -> dict[int, Any]:
    return {int(major): value for major, value in entry.get("older", {}).items()}


def _by_view(majors: Json) -> dict[View, str]:
    """Per-thread mode is only spelled out where it differs."""
    return {
        (int(major), per_thread): targets.get(mode, targets["legacy"])
        for major, targets in majors.items()
        for mode, per_thread in MODES.items()
    }
