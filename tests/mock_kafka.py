"""Runs librdkafka's mock cluster with the topic `fixes`, fills that with the lines of a file, and prints its address.

Each line of standard input, `down` or `up`, takes the broker down or brings it back.
"""

import ctypes
import sys
from pathlib import Path

PARTITIONS = 16
CODECS = [b"none", b"zstd", b"lz4", b"snappy"]
PRODUCER = 0
BROKER = 1
COPY_AND_BLOCK = 6
Pointer = ctypes.c_void_p

kafka = ctypes.CDLL("librdkafka.so.1")
for function in ("new", "conf_new", "topic_new", "mock_cluster_new"):
    getattr(kafka, f"rd_kafka_{function}").restype = Pointer
kafka.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
error = ctypes.create_string_buffer(512)


def client(settings):
    conf = Pointer(kafka.rd_kafka_conf_new())
    for name, value in settings.items():
        assert kafka.rd_kafka_conf_set(conf, name, value, error, len(error)) == 0, error.value
    return Pointer(kafka.rd_kafka_new(PRODUCER, conf, error, len(error)))


cluster = Pointer(kafka.rd_kafka_mock_cluster_new(client({}), 1))
kafka.rd_kafka_mock_topic_create(cluster, b"fixes", PARTITIONS, 1)
address = kafka.rd_kafka_mock_cluster_bootstraps(cluster)
settings = {b"bootstrap.servers": address, b"batch.num.messages": b"500"}
producers = [client({**settings, b"compression.codec": codec}) for codec in CODECS]
topics = [Pointer(kafka.rd_kafka_topic_new(producer, b"fixes", None)) for producer in producers]
for number, line in enumerate(Path(sys.argv[1]).read_bytes().splitlines()):
    partition = number // 500 % PARTITIONS
    size, none = ctypes.c_size_t(len(line)), ctypes.c_size_t(0)
    assert kafka.rd_kafka_produce(topics[partition % 4], partition, COPY_AND_BLOCK, line, size, None, none, None) == 0
assert all(kafka.rd_kafka_flush(producer, 60_000) == 0 for producer in producers)
print(address.decode(), flush=True)
for line in sys.stdin:
    change = {"down": kafka.rd_kafka_mock_broker_set_down, "up": kafka.rd_kafka_mock_broker_set_up}[line.strip()]
    change(cluster, BROKER)
