"""The entry point of `python -m cj_plugin`, which is equivalent to `cj-plugin`."""

from cj_plugin.cli import main

main()
