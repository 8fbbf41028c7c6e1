# For local evaluation: no TLS, one broker, and only the downloaded model is persisted.
name: cj-plugin

x-settings: &settings
  CJ_KAFKA__BOOTSTRAP_SERVERS: kafka:9092

services:
  kafka:
    image: apache/kafka:4.1.1
    ports: ["127.0.0.1:19092:19092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,HOST://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092,HOST://127.0.0.1:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0

  create-topics:
    build: &service-image {context: .., dockerfile: deploy/service.Dockerfile}
    command: [create-topics, --partitions, "2"]
    environment:
      <<: *settings
      CJ_KAFKA__CONNECT_TIMEOUT: 120
    depends_on: [kafka]

  service:
    build: *service-image
    environment: *settings
    ports: ["127.0.0.1:9464:9464"]
    depends_on: &topics
      create-topics: {condition: service_completed_successfully}

  worker:
    build: {context: .., dockerfile: deploy/worker.Dockerfile}
    environment: *settings
    ports: ["127.0.0.1:9465:9464"]
    volumes: ["models:/cache"]
    depends_on: *topics

volumes:
  models:
