"""entry_points.inc: ENTRY_POINT(symbol, since) for each symbol of the platform, for C tools."""

from cuload_gen import ctext
from cuload_gen.model import Api


def emit(api: Api) -> dict[str, str]:
    lines = ctext.conditional(
        (ctext.on_platform(f), f"ENTRY_POINT({f.symbol}, {f.since})")
        for f in api.functions.values()
    )
    return {"entry_points.inc": f"{ctext.BANNER}{lines}\n"}
