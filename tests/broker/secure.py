"""A broker with TLS, SCRAM accounts, and the ACLs that the docs list."""

import re
from contextlib import contextmanager
from pathlib import Path

from kafka import admin as acl

from cj_adapters.kafka.client import factory
from cj_adapters.kafka.settings import Topics
from tests.broker import Broker, create_self_signed_certificate, find_free_port
from tests.support.deployment import Deployment

SECURITY_DOC = Path(__file__).parents[2] / "docs" / "security.md"
PASSWORDS = {"serve": "s3rve-secret", "worker": "w0rker-secret", "create-topics": "cre4te-secret"}


def parse_documented_acls():
    rows = re.findall(
        r"^\| `([\w-]+)` \| ([a-z ]+) \| (.+) \| (.+) \|$", SECURITY_DOC.read_text(), re.M
    )
    for user, resource_type, names, operations in rows:
        for name in re.findall("`(.+?)`", names):
            pattern_type = acl.ACLResourcePatternType[
                "PREFIXED" if name.endswith("*") else "LITERAL"
            ]
            resource = acl.ResourceType[resource_type.upper().replace(" ", "_")]
            pattern = acl.ResourcePattern(resource, name.rstrip("*"), pattern_type)
            for operation in operations.replace("Configs", "_Configs").upper().split(", "):
                allow = acl.ACLPermissionType.ALLOW
                yield acl.ACL(f"User:{user}", "*", acl.ACLOperation[operation], allow, pattern)


@contextmanager
def open_secure_deployment(directory):
    """Yield a deployment whose processes must authenticate. The test uses a plaintext listener."""
    create_self_signed_certificate(directory, "broker", "-nodes")
    create_self_signed_certificate(
        directory, "create-topics", "-passout", f"pass:{PASSWORDS['create-topics']}"
    )
    store = directory / "broker.pem"
    store.write_text(
        (directory / "broker.key").read_text() + (directory / "broker.crt").read_text()
    )
    for user, password in PASSWORDS.items():
        (directory / user).write_text(password + "\n")
    listeners = {"SASL_SSL": find_free_port(), "SSL": find_free_port()}
    login = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
    settings = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": login,
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": store,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": directory / "create-topics.crt",
        "ssl.client.auth": "required",
        "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
    }
    with (
        Broker(directory, listeners=listeners, settings=settings, users=PASSWORDS) as broker,
        Deployment(broker, directory) as deployment,
    ):
        deployment.topics, deployment.listeners = Topics(), listeners
        deployment.environment = {
            "CJ_KAFKA__BOOTSTRAP_SERVERS": f"127.0.0.1:{listeners['SASL_SSL']}",
            "CJ_KAFKA__SECURITY_PROTOCOL": "SASL_SSL",
            "CJ_KAFKA__SSL_CA_FILE": str(directory / "broker.crt"),
            "CJ_LOG_LEVEL": "debug",
            "FAULT_DIRECTORY": str(directory),
        }
        with factory.create_admin_client(deployment.settings) as admin:
            assert not admin.create_acls(list(parse_documented_acls()))["failed"]
        created = deployment.start_process(
            "create-topics",
            "--partitions",
            "2",
            **get_account_environment(deployment, "create-topics"),
        )
        assert created.wait(60) == 0, created.log
        yield deployment


def get_account_environment(deployment, user, password_of=None):
    password_file = str(deployment.directory / (password_of or user))
    return {"CJ_KAFKA__SASL_USERNAME": user, "CJ_KAFKA__SASL_PASSWORD_FILE": password_file}
