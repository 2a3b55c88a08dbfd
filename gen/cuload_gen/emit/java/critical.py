"""Which functions are critical downcalls. A Java callback inside one ends the JVM."""

from cuload_gen.effects import Role
from cuload_gen.meaning import Lifetime
from cuload_gen.model import Api, Function


def is_critical(api: Api, function: Function) -> bool:
    return function.traits.never_blocks and not calls_back_anywhere(api)


def method(api: Api, function: Function) -> str:
    """The method of Entry that calls the function with bare addresses."""
    return "callCritical" if is_critical(api, function) else "call"


def calls_back_anywhere(api: Api) -> bool:
    """Whether a callback can be registered with the library as a whole, as a logger is.

    Any call may then run it. Another binding can register one at any time, and nothing tells.
    """
    creators = (f for f in api.functions.values() if api.effects.roles.get(f.name) is Role.CREATE)
    return any(
        p.rule and p.rule.lifetime is Lifetime.REGISTERED for f in creators for p in f.params
    )
