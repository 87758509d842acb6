"""Runs librdkafka's mock cluster with the topic `fixes`, and prints its address.

Each line of standard input, `down` or `up`, takes the broker down or brings it back.
"""

import ctypes
import sys

PARTITIONS = 16
PRODUCER = 0
BROKER = 1

kafka = ctypes.CDLL("librdkafka.so.1")
kafka.rd_kafka_new.restype = ctypes.c_void_p
kafka.rd_kafka_mock_cluster_new.restype = ctypes.c_void_p
kafka.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p

error = ctypes.create_string_buffer(512)
handle = ctypes.c_void_p(kafka.rd_kafka_new(PRODUCER, None, error, len(error)))
cluster = ctypes.c_void_p(kafka.rd_kafka_mock_cluster_new(handle, 1))
kafka.rd_kafka_mock_topic_create(cluster, b"fixes", PARTITIONS, 1)
print(kafka.rd_kafka_mock_cluster_bootstraps(cluster).decode(), flush=True)
for line in sys.stdin:
    change = {"down": kafka.rd_kafka_mock_broker_set_down, "up": kafka.rd_kafka_mock_broker_set_up}[line.strip()]
    change(cluster, BROKER)
