import pytest

import shardjoin
from shardjoin.semantics.releases import ANALYZER
from shardjoin.semantics.settings import Settings


@pytest.mark.parametrize(
    ("name", "given", "read"),
    [
        ("join_use_nulls", "true", True),
        ("max_bytes_in_join", "10M", 10_000_000),
        ("max_memory_usage", "1Gi", 1 << 30),
        ("max_memory_usage", 1e9, 10**9),
        ("max_execution_time", "0.5", 0.5),
        ("distributed_product_mode", "LOCAL", "local"),
        ("join_algorithm", "direct, hash", "direct,hash"),
        ("compatibility", 21.3, "21.3"),
        ("clickhouse_release", "25.8.2.29", "25.8"),
    ],
)
def test_values_are_read_as_people_write_them(name, given, read):
    assert getattr(Settings().updated({name: given}), name) == read


@pytest.mark.parametrize(
    ("name", "given", "message"),
    [
        ("join_use_null", 1, "Maybe you meant join_use_nulls. .UNKNOWN_SETTING"),
        ("distributed_product_mode", "globel", "Maybe you meant global"),
        ("clickhouse_release", "20.8", "from '21.3' to '26.11'"),
        ("compatibility", "latest", "a release such as"),
        ("max_threads", -1, "whole number"),
        ("max_execution_time", "nan", "seconds"),
        ("session_timezone", "../etc/passwd", "time zone"),
        ("any_join_distinct_right_table_keys", 1, "NOT_IMPLEMENTED"),
        ("max_bytes_to_read", 10, "NOT_IMPLEMENTED"),
    ],
)
def test_a_wrong_setting_is_refused_by_name(name, given, message):
    with pytest.raises(shardjoin.Error, match=message):
        Settings().updated({name: given})


def test_settings_that_change_no_answer_pass():
    assert Settings().updated({"optimize_skip_unused_shards": 1, "final": 0}) == Settings()


@pytest.mark.parametrize(
    ("changes", "has_analyzer"),
    [
        ({}, True),
        ({"enable_analyzer": 0}, False),
        ({"enable_analyzer": 0, "clickhouse_release": "26.9"}, True),
        ({"allow_experimental_analyzer": 0, "clickhouse_release": "26.8"}, False),
        ({"allow_experimental_analyzer": 1, "clickhouse_release": "23.8"}, True),
        ({"clickhouse_release": "24.2"}, False),
        ({"clickhouse_release": "25.8", "compatibility": "24.2"}, False),
        ({"clickhouse_release": "25.8", "compatibility": "24.2", "enable_analyzer": 1}, True),
        ({"clickhouse_release": "26.11", "compatibility": "24.2"}, True),
        ({"compatibility": "21.3"}, False),
    ],
)
def test_which_analyzer_the_settings_ask_for(changes, has_analyzer):
    assert Settings().updated(changes).server.has(ANALYZER) == has_analyzer


def test_compatibility_changes_only_what_was_left_at_its_default():
    old = Settings().updated({"join_algorithm": "auto"}).updated({"compatibility": "21.3"})
    assert (old.distributed_product_mode, old.join_algorithm) == ("deny", "auto")
    assert old.updated({"compatibility": ""}).distributed_product_mode == "auto"
