"""The Kafka commands. They import lazily, so that other commands start quickly."""

from typing import Annotated

import typer

from cj_plugin.hookspecs import hookimpl


@hookimpl
def cj_register_commands(app: typer.Typer) -> None:
    app.command("serve")(run_service)
    app.command("worker")(run_worker)
    app.command("create-topics")(create_topics)


def run_service() -> None:
    """Run the Kafka service: events in, estimates out."""
    from cj_adapters.kafka.supervisor import open_supervisor

    with open_supervisor() as supervisor:
        from cj_adapters.kafka.erasure import start_segment_rolling
        from cj_adapters.kafka.service import KafkaService

        start_segment_rolling(supervisor.settings)
        supervisor.run_service(KafkaService(supervisor.settings))


def run_worker() -> None:
    """Run the scoring worker: texts in, predictions out."""
    from cj_adapters.kafka.supervisor import open_supervisor

    with open_supervisor() as supervisor:
        from cj_adapters.kafka.worker import ScoringWorker

        supervisor.run_service(ScoringWorker(supervisor.settings))


def create_topics(
    partitions: Annotated[
        int | None,
        typer.Option(min=1, help="By default as many as the events topic has, or else 12."),
    ] = None,
    replication_factor: Annotated[
        int | None, typer.Option(min=1, help="By default 3, or every broker if there are fewer.")
    ] = None,
) -> None:
    """Create the Kafka topics that are missing, and check them all."""
    from cj_adapters.kafka import topics
    from cj_adapters.kafka.client.errors import translate_kafka_errors
    from cj_adapters.kafka.settings import KafkaSettings
    from cj_plugin.runtime.settings import load_settings

    settings = load_settings(KafkaSettings)
    with translate_kafka_errors(settings):
        created = topics.create_topics(settings, partitions, replication_factor)
        for _, name in settings.topics:
            typer.echo(f"{name}: {'created' if name in created else 'exists'}")
            for refusal in created.get(name, ()):
                typer.echo(f"  {refusal}")
        if any(created.values()):
            typer.echo("See 'Managed Kafka' in docs/operations.md for the effect of each refusal.")
        topics.check_topics(settings, *topics.SERVICE_ROLES)
