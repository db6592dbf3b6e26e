"""`python -m alyxlite` is the `alyxlite` command."""

from alyxlite.cli import main

main(prog_name="alyxlite")
