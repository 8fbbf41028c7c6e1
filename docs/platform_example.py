"""A minimal platform: it requests pairs and judges them until cj-plugin recommends stopping."""

import json
import os
import random
import uuid

from kafka import KafkaConsumer, KafkaProducer

servers = os.environ.get("CJ_KAFKA__BOOTSTRAP_SERVERS", "127.0.0.1:19092")
events_topic = os.environ.get("CJ_KAFKA__TOPICS__EVENTS", "cj.events")
estimates_topic = os.environ.get("CJ_KAFKA__TOPICS__ESTIMATES", "cj.estimates")

producer = KafkaProducer(bootstrap_servers=servers)
consumer = KafkaConsumer(
    estimates_topic,
    bootstrap_servers=servers,
    isolation_level="read_committed",
    auto_offset_reset="earliest",
)
assignment_id = f"example-{uuid.uuid4()}"
true_scores = {f"essay-{index}": index for index in range(12)}  # the simulated judges' truth


def send_event(event_type, **data):
    event = {"specversion": "1.0", "id": str(uuid.uuid4()), "source": "/example"}
    event |= {"type": event_type, "subject": assignment_id, "data": data}
    producer.send(events_topic, key=assignment_id.encode(), value=json.dumps(event).encode())


def request_pairs():
    send_event("cj.pairs-requested", judge_id=f"teacher-{random.randrange(10)}", count=5)


send_event(
    "cj.assignment-created",
    submissions=[{"submission_id": submission_id} for submission_id in true_scores],
)
request_pairs()
has_stopped = False

for record in consumer:
    event = json.loads(record.value)
    if event.get("subject") != assignment_id:
        continue
    data = event["data"]
    match event["type"]:
        case "cj.reliability-estimated":
            print(f"{data['judgments']} judgments: reliability {data['reliability']['mean']:.2f}")
        case "cj.pairs-suggested" if not has_stopped:
            for pair in data["pairs"]:
                loser, winner = sorted(
                    pair, key=lambda submission_id: random.gauss(true_scores[submission_id], 1)
                )
                judgment = {"judge_id": data["judge_id"], "winner": winner, "loser": loser}
                send_event("cj.judgment-recorded", judgment_id=str(uuid.uuid4()), **judgment)
            request_pairs()
        case "cj.stopping-recommended" if data["recommendation"]["stop"] and not has_stopped:
            has_stopped = True
            send_event("cj.assignment-closed")
        case "cj.scores-updated" if data["final"]:
            print("Final order:", *(score["submission_id"] for score in data["scores"]))
            break

producer.close()
consumer.close()
