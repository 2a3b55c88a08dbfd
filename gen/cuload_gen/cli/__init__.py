"""The command cuload-gen."""

import argparse

from cuload_gen import project


def main() -> int:
    parser = argparse.ArgumentParser(prog="cuload-gen")
    parser.add_argument("--version", action="version", version=f"cuload-gen {project.VERSION}")
    parser.parse_args()
    return 0
