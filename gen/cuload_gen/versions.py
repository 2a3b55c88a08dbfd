"""Versions as CUDA numbers them: release 12.4 is 12040."""


def version_of(major: int, minor: int = 0) -> int:
    return major * 1000 + minor * 10


def major_of(version: int) -> int:
    return version // 1000


def minor_of(version: int) -> int:
    return version % 1000 // 10


def release_name(version: int) -> str:
    """12040 as "12.4"."""
    return f"{major_of(version)}.{minor_of(version)}"
