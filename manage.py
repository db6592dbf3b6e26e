#!/usr/bin/env python
"""Django's commands, against the same data folder as `alyxlite up`."""

import sys

from alyxlite.cli import main

if __name__ == "__main__":
    main(["manage", *sys.argv[1:]])
