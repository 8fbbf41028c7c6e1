"""Kubernetes' own programs, from conda-forge, for checking `deploy/` without a cluster."""

import os
import shutil
import subprocess
from pathlib import Path

import yaml

from tests.broker import CACHE
from tests.support.conda import create_conda_environment

DEPLOY = Path(__file__).parents[2] / "deploy"
OVERLAYS = sorted((DEPLOY / "overlays").iterdir())

_PACKAGES = ["kubernetes-server", "kubernetes-client", "etcd", "prometheus", "docker-compose"]
_PREFIX = CACHE / "kubernetes"


def describe_missing_tools():
    """Return a message that names the tools to install before checking manifests, or None."""
    if _PREFIX.is_dir() or shutil.which("micromamba"):
        return None
    return "Checking the manifests needs micromamba, to fetch Kubernetes from conda-forge"


def get_program_path(name):
    if not (_PREFIX / "bin" / name).exists():
        create_conda_environment(_PREFIX, *_PACKAGES)
    return _PREFIX / "bin" / name


def render_overlay(overlay):
    """Return the Kubernetes objects that kustomize builds from the directory `overlay`."""
    command = [get_program_path("kubectl"), "--kubeconfig", os.devnull, "kustomize", overlay]
    return list(yaml.safe_load_all(subprocess.check_output(command)))
