"""Programs from conda-forge, for the tests and benchmarks that need them."""

import subprocess


def create_conda_environment(prefix, *packages):
    """Install `packages` in the directory `prefix`, with micromamba."""
    command = ["micromamba", "create", "--yes", "--quiet", "--prefix", prefix]
    subprocess.run([*command, "--channel", "conda-forge", *packages], check=True)
