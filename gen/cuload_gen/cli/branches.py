"""The #if branches that are never compiled: under #if 0, or for a newer major version's header."""

import re

from cuload_gen.versions import major_of

COMPARISON = re.compile(
    r"\s*+(?P<also>defined\s*+\(\w++\)\s*+&&)?[\s(]*+(?P<macro>CUDA_VERSION|CULOAD_CUDA_MAJOR)"
    r"\s*+(?P<order>[<>]=?|==)\s*+(?P<number>[1-9]\d{0,5})[\s)]*+"
)


class Branches:
    def __init__(self, major: int) -> None:
        """No file is compiled with a header newer than `major`."""
        self.major = major
        self.dead: list[tuple[int, int]] = []
        # For each open #if: where its branch began if that is dead, and whether the rest are.
        self.open: list[tuple[int | None, bool]] = []

    def follow(self, directive: str, condition: str, at: int) -> None:
        rest_are_dead = False
        if directive.startswith(("el", "endif")) and self.open:
            dead_since, rest_are_dead = self.open.pop()
            if dead_since is not None:
                self.dead.append((dead_since, at))
        if directive.startswith(("if", "el")):
            holds = self.value(condition) if directive in ("if", "elif") else None
            is_dead = rest_are_dead or holds is False
            self.open.append((at if is_dead else None, rest_are_dead or holds is True))

    def value(self, condition: str) -> bool | None:
        """None if it depends on the build."""
        if condition.strip() in ("0", "1"):
            return condition.strip() == "1"
        if not (found := COMPARISON.fullmatch(condition)):
            return None
        number = int(found["number"])
        if (major_of(number) if found["macro"] == "CUDA_VERSION" else number) <= self.major:
            return None
        if found["order"].startswith("<"):
            return None if found["also"] else True
        return False
