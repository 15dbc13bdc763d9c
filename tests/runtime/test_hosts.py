"""Nodes on several machines."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from shardjoin.coordinator.config.cluster_file import load_config
from shardjoin.coordinator.runtime.hosts import HOSTS_FILE, place_nodes
from tests.runtime.network import HEAD, Network
from tests.runtime.support import refused

SHARDS = [{"replicas": ["a1", "a2"]}, {"replicas": ["b1", "b2"]}]


def config(**nodes):
    return load_config({"clusters": {"c": {"shards": SHARDS}}, "nodes": nodes})


def machines(*addresses):
    return {address: address for address in addresses}


def test_replicas_of_a_shard_go_to_different_machines(tmp_path):
    hosts = place_nodes(config(a2={"host": "one"}), machines("1", "2") | {"one": "1"}, tmp_path)
    assert hosts == {"a1": "2", "a2": "1", "b1": "1", "b2": "2"}
    assert json.loads((tmp_path / HOSTS_FILE).read_text()) == hosts


def test_nodes_stay_where_they_were_as_machines_come_and_go(tmp_path):
    first = place_nodes(config(), machines("2", "3"), tmp_path)
    assert place_nodes(config(), machines("1", "2", "3"), tmp_path) == first
    assert place_nodes(config(), machines("1", "2"), tmp_path) == first


def test_a_shard_with_no_machine_is_refused(tmp_path):
    place_nodes(config(), machines("1"), tmp_path)
    assert (
        "a1 lives on 1"
        in refused(
            "ALL_CONNECTION_TRIES_FAILED", place_nodes, config(), machines("2"), tmp_path
        ).message
    )


@pytest.mark.hosts
@pytest.mark.skipif(
    sys.platform != "linux" or os.geteuid() != 0 or not shutil.which("ip"),
    reason="network namespaces need Linux, root and iproute2",
)
def test_a_head_and_two_workers():
    with Network() as network:
        client = [sys.executable, "-m", "tests.runtime.on_three_hosts", str(network.data)]
        done = network.run(
            HEAD, client, timeout=900, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
    assert done.returncode == 0, done.stdout
