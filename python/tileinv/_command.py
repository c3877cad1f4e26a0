"""The `tileinv` script that pip installs, which becomes the program."""

import os
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "bin", "tileinv")
    os.execv(program, [program, *sys.argv[1:]])
