"""A `cj-plugin serve-http` that is forked with its libraries imported, to start quickly."""

import multiprocessing
import os
import sys

from tests.support.deployment import ManagedProcess

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [__name__, "cj_adapters.http.server", "cj_adapters.http.webhook", "cj_plugin.cli", "jax"]
)


class ForkedProcess:
    """A process of its own, with the methods of `ManagedProcess` that the soak uses."""

    log = ManagedProcess.log
    get_response = ManagedProcess.get_response
    get_metric = ManagedProcess.get_metric
    wait_until_ready = ManagedProcess.wait_until_ready

    def __init__(self, environment, log_path):
        self.port, self.log_path = int(environment["CJ_HTTP__PORT"]), log_path
        log_path.touch()
        self._process = _CONTEXT.Process(target=_run_command, args=(environment, log_path))
        self._process.start()
        self.pid, self.kill, self.wait = self._process.pid, self._process.kill, self._process.join

    def poll(self):
        return self._process.exitcode


def _run_command(environment, log_path):
    from cj_plugin import cli

    os.dup2(os.open(log_path, os.O_WRONLY | os.O_APPEND), sys.stderr.fileno())
    os.environ.update(environment)
    sys.path += environment["PYTHONPATH"].split(os.pathsep)
    sys.argv = ["cj-plugin", "serve-http"]
    cli.main()
