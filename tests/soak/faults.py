"""The faults of the Kafka soak, and the processes that they are injected into."""

import signal
import threading
import time
from functools import partial

from tests.support.deployment import wait_until

_REPLICA_COUNT = 3
_RECOVERY_TIMEOUT_SECONDS = 300


def _restart_broker(broker):
    broker.kill_process()
    broker.spawn_process()


class FaultInjector:
    """Runs the replicas and the worker. The recovery from one fault overlaps the next faults."""

    SCHEDULE = (
        "kill_replica",
        "kill_leader",
        "suspend_replica",
        "kill_worker",
        "suspend_leader",
        "suspend_worker",
        "suspend_replica",
        "replace_replica",
        "kill_worker",
        "suspend_replica",
    )

    def __init__(self, deployment, rng):
        self._deployment, self._cluster, self._rng = deployment, deployment.broker, rng
        self._replicas = [deployment.start_process("serve") for _ in range(_REPLICA_COUNT)]
        self._worker = deployment.start_process("worker")
        self._resumptions = {}

    def wait_for_condition(self, condition, description):
        """Wait for `condition`, and meanwhile restart the worker when a text kills it."""

        def restart_worker_and_check():
            if self._worker.poll() is not None:
                assert self._worker.returncode == -signal.SIGKILL, self._worker.log
                self._worker = self._deployment.start_process("worker")
            for replica in self._replicas:
                assert replica.poll() is None, replica.log
            time.sleep(0.1)
            return condition()

        return wait_until(restart_worker_and_check, _RECOVERY_TIMEOUT_SECONDS, description)

    def wait_until_healthy(self):
        self.wait_for_condition(lambda: all(map(self._is_ready, self._replicas)), "all replicas")

    def prepare_fault(self, fault_type):
        """Wait for a working target of `fault_type`, and return a function that starts it."""
        action, role = fault_type.split("_")
        if role == "leader":
            broker = self._select_leader()
            if action == "kill":
                return partial(_restart_broker, broker)
            process = broker.process
        else:
            process = self._select_replica() if role == "replica" else self._wait_for_worker()
        if action == "suspend":
            return partial(self._suspend_process, process)
        if role == "worker":
            return process.kill
        signal_number = signal.SIGKILL if action == "kill" else signal.SIGTERM
        return partial(self._replace_replica, process, signal_number)

    def stop_processes(self):
        """Stop the replicas and the worker gracefully, so that no transaction stays open."""
        for timer in self._resumptions.values():
            timer.join()
        for process in *self._replicas, self._worker:
            process.terminate()
        for process in *self._replicas, self._worker:
            process.wait(_RECOVERY_TIMEOUT_SECONDS)

    def _is_suspended(self, process):
        return process in self._resumptions and self._resumptions[process].is_alive()

    def _is_ready(self, process):
        return not self._is_suspended(process) and process.get_response("/readyz")[0] == 200

    def _suspend_process(self, process):
        """Suspend `process` for longer than the session timeouts of groups and brokers."""
        process.send_signal(signal.SIGSTOP)
        seconds = self._deployment.settings.session_timeout + self._rng.uniform(0.5, 2)
        self._resumptions[process] = threading.Timer(seconds, process.send_signal, [signal.SIGCONT])
        self._resumptions[process].start()

    def _select_replica(self):
        """Return a random replica that is ready, and so owns partitions."""
        return self._rng.choice(
            self.wait_for_condition(
                lambda: list(filter(self._is_ready, self._replicas)), "a ready replica"
            )
        )

    def _replace_replica(self, replica, signal_number):
        self._replicas.remove(replica)
        replica.send_signal(signal_number)
        self._replicas.append(self._deployment.start_process("serve"))
        exit_status = replica.wait(_RECOVERY_TIMEOUT_SECONDS)
        assert exit_status in (0, -signal.SIGKILL), replica.log

    def _wait_for_worker(self):
        self.wait_for_condition(lambda: self._is_ready(self._worker), "the worker")
        return self._worker

    def _select_leader(self):
        """Return the leader of a random partition, once the last broker fault has ended."""
        brokers = self._cluster.brokers
        self.wait_for_condition(
            lambda: not any(self._is_suspended(broker.process) for broker in brokers.values()),
            "a broker to resume",
        )
        self.wait_for_condition(
            lambda: all(broker.is_responding() for broker in brokers.values()), "a broker to start"
        )
        self.wait_for_condition(self._cluster.is_fully_replicated, "three in-sync replicas")
        leader_ids = self.wait_for_condition(
            lambda: [
                p.leader for p in self._cluster.describe_partitions().values() if p.leader > 0
            ],
            "a leader",
        )
        return brokers[self._rng.choice(leader_ids)]
