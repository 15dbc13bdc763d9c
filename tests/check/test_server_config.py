"""A server's files merge as they do in ClickHouse, and what is not known proves nothing."""

import pytest

import shardjoin
from shardjoin.coordinator.config.remote_servers import load_any_config

SCHEMA = """
CREATE TABLE a (k UInt64) ENGINE = Distributed(one, default, a_local, k);
CREATE TABLE b (k UInt64) ENGINE = Distributed(two, default, b_local, k);
"""


def shard(host, more="", attributes=""):
    return (
        f"<shard {attributes}>{more}<replica><host>{host}</host><port>9000</port></replica></shard>"
    )


def xml(clusters, attributes="", more=""):
    return f"<yandex>{more}<remote_servers {attributes}>{clusters}</remote_servers></yandex>"


PAIR = shard("x") + shard("y")
MAIN = xml(f"<one>{PAIR}</one><two>{PAIR}</two>")
HEAVIER = xml("<two><shard/><shard><weight>3</weight></shard></two>")
FROM = "<include_from>{folder}/shared.xml</include_from>"
SHARED = f"<yandex><pair>{PAIR}</pair><z>{shard('z')}</z><all><two>{PAIR}</two></all></yandex>"


def layout(**weights):
    return [(f"{host}:9000", weight) for host, weight in weights.items()]


MERGES = {
    "conf.d": ({"conf.d/w.xml": HEAVIER}, layout(x=1, y=3)),
    "a .conf file": ({"config.d/w.conf": HEAVIER}, layout(x=1, y=3)),
    "subfolder": ({"config.d/old/w.xml": HEAVIER}, layout(x=1, y=1)),
    "hidden file": ({"config.d/.w.xml": HEAVIER, "config.d/w.xml.bak": HEAVIER}, layout(x=1, y=1)),
    "config.d after conf.d": (
        {"config.d/a.xml": HEAVIER, "conf.d/z.xml": HEAVIER.replace("3", "5")},
        layout(x=1, y=3),
    ),
    "the first meets the first": (
        {"config.d/w.xml": xml(f"<two>{shard('z')}</two>")},
        layout(z=1, y=1),
    ),
    "a third is added": (
        {"config.d/w.xml": xml(f"<two>{PAIR}{shard('z')}</two>")},
        layout(x=1, y=1, z=1),
    ),
    "other attributes": (
        {"config.d/w.xml": xml("<two>" + shard("z", "", 'n="3"') + "</two>")},
        layout(x=1, y=1, z=1),
    ),
    "replace": ({"config.d/w.xml": xml(f'<two replace="0">{shard("z")}</two>')}, layout(z=1)),
    "remove": ({"config.d/w.xml": xml('<two><shard remove=""/></two>')}, layout(y=1)),
    "incl adds": (
        {"config.d/w.xml": xml('<two incl="z"/>', more=FROM), "shared.xml": SHARED},
        layout(x=1, y=1, z=1),
    ),
    "incl alone": (
        {"config.xml": xml(f"<one>{PAIR}</one>", 'incl="all"', FROM), "shared.xml": SHARED},
        layout(x=1, y=1),
    ),
    "yaml over xml": (
        {"config.d/w.yaml": "remote_servers: {two: {shard: [{weight: 2}, {weight: 4}]}}"},
        layout(x=2, y=4),
    ),
    "incl replaces": (
        {"config.d/w.xml": xml('<two incl="z" replace="1"/>', more=FROM), "shared.xml": SHARED},
        layout(z=1),
    ),
    "include": (
        {
            "config.xml": xml('<two><include incl="z"/><include incl="pair"/></two>', more=FROM),
            "shared.xml": SHARED,
        },
        layout(z=1, x=1, y=1),
    ),
    "the server's path": (
        {
            "config.d/w.xml": xml(
                '<two incl="z"/>', more=FROM.replace("{folder}", "/etc/elsewhere")
            ),
            "shared.xml": SHARED,
        },
        layout(x=1, y=1, z=1),
    ),
}


def saved(folder, files):
    for name, text in {"config.xml": MAIN, **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.replace("{folder}", str(folder)))
    return folder / "config.xml"


def is_local(config):
    [decision] = shardjoin.rewrite(
        "SELECT 1 FROM a JOIN b ON a.k = b.k", SCHEMA, config=config
    ).decisions
    return decision.action == "local"


@pytest.mark.parametrize("name", MERGES)
def test_files_merge(tmp_path, name):
    files, expected = MERGES[name]
    for source in (saved(tmp_path, files), tmp_path):
        cluster = load_any_config(source).topology.cluster("two")
        assert [
            (host, weight) for (host,), weight in zip(cluster.sites, cluster.weights, strict=True)
        ] == expected


@pytest.mark.parametrize(
    "override",
    [
        xml('<two from_zk="/two"/>'),
        xml('<two incl="missing"/>'),
        xml('<two><include from_env="MORE"/></two>'),
        xml('<two><shard><weight from_env="W" replace="1">1</weight></shard></two>'),
        xml('<two><shard><replica><host from_env="H" replace="1">x</host></replica></shard></two>'),
        xml("", 'from_zk="/clusters" replace="1"'),
        xml('<include from_zk="/clusters" merge="true"/>'),
    ],
)
def test_what_cannot_be_resolved_proves_nothing(tmp_path, override):
    assert is_local(saved(tmp_path, {}))
    assert not is_local(saved(tmp_path, {"config.d/w.xml": override}))


def test_clusters_that_we_cannot_see_may_exist(tmp_path):
    assert not is_local(
        saved(tmp_path, {"config.xml": xml(f"<one>{PAIR}</one>", 'incl="elsewhere"')})
    )


def test_an_include_of_itself_is_refused(tmp_path):
    files = {
        "config.xml": xml('<two incl="loop"/>', more=FROM),
        "shared.xml": '<yandex><loop><shard incl="loop"/></loop></yandex>',
    }
    with pytest.raises(shardjoin.Error, match="includes itself"):
        load_any_config(saved(tmp_path, files))
