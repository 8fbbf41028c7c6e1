"""Members of a consumer group that run in the test's own process."""

from contextlib import closing

from cj_adapters.kafka.client.consumer_group import GroupMember
from tests.support.deployment import wait_until


class RecordingHandler(list):
    has_restored_state = False

    def handle_records(self, topic, records):
        self += [record.value for record in records]

    def report_loss(self, topic, offset, reason):
        self.append(offset)


def create_member(deployment, instance_id, **settings):
    settings = deployment.settings.model_copy(update=settings)
    input_topics = [deployment.topics.events]
    return GroupMember(
        settings, settings.group, instance_id, input_topics, lambda *_: RecordingHandler()
    )


def poll_until(condition, *members):
    wait_until(lambda: [member.poll_records(0.05) for member in members] and condition())


def join_group(deployment, instance_id="a", **settings):
    member = create_member(deployment, instance_id, **settings)
    poll_until(lambda: member.is_ready, member)
    return closing(member)
