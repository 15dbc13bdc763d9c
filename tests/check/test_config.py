import pytest

from shardjoin.coordinator.config.cluster_file import NodeConfig, load_config
from shardjoin.coordinator.config.remote_servers import load_any_config
from shardjoin.semantics.errors import Error

CLUSTER = """\
path: ./data
clusters:
  main:
    shards:
      - replicas: [node1, 01]
      - {weight: 3, replicas: [node2]}
nodes:
  node2: {host: 10.0.0.2, path: /var/lib/shardjoin}
ray: {address: auto}
settings: {distributed_product_mode: global}
server: {password: 007, files: in, max_sessions: 5}
"""

XML = """\
<?xml version="1.0"?>
<clickhouse>
  <!-- two clusters -->
  <remote_servers replace="true">
    <main>
      <secret>s</secret>
      <shard><weight>2</weight>
        <replica><host>b</host><port>9000</port></replica>
        <replica><host>a</host><port>9000</port></replica>
      </shard>
      <node><host from_env="OTHER"/></node>
    </main>
    <found><discovery><path>/found</path></discovery></found>
    <gone remove="remove"/>
  </remote_servers>
  <macros><cluster>main</cluster></macros>
</clickhouse>
"""

YAML = """\
remote_servers:
  "@replace": true
  main:
    shard:
      - {weight: 2, replica: [{host: a, port: 9000}, {host: b, port: 9000}]}
      - replica: {host: {"@from_env": OTHER}}
  found: {discovery: {path: /found}}
macros: {cluster: main}
"""


def saved(tmp_path, text, name="cluster.yaml", encoding="utf-8"):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(text.encode(encoding))
    return tmp_path / name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_every_section(tmp_path, encoding, newline):
    config = load_config(saved(tmp_path, CLUSTER.replace("\n", newline), encoding=encoding))
    cluster = config.topology.cluster("main")
    assert cluster.sites == (("node1", "01"), ("node2",))
    assert cluster.slots == (0, 1, 1, 1)
    assert config.path == tmp_path / "data"
    assert config.nodes == {"node2": NodeConfig("10.0.0.2", tmp_path / "/var/lib/shardjoin")}
    assert config.ray_address == "auto"
    assert config.settings == {"distributed_product_mode": "global"}
    assert config.server == {"password": "007", "files": tmp_path / "in", "max_sessions": 5}
    assert "007" not in repr(config).replace(str(tmp_path), "")


def test_a_mapping_reads_as_the_file_does():
    config = load_config({"clusters": {"c": {"shards": [{"replicas": ["a"], "weight": 2}]}}})
    assert config.topology.cluster("c").slots == (0, 0)


@pytest.mark.parametrize(
    ("old", "new", "line", "complaint"),
    [
        ("clusters:", "cluster:", 2, "cluster is unknown. Maybe you meant clusters"),
        ("weight: 3", "wieght: 3", 6, "Maybe you meant weight"),
        ("weight: 3", "weight: -1", 6, "shards[1].weight must be a whole number"),
        ("weight: 3", "weight: 1.5", 6, "must be a whole number"),
        ("weight: 3", "weight: 9999999999", 3, "weights that add up to"),
        ("[node2]", "[]", 6, "needs replicas"),
        ("[node2]", "node2", 6, "must be a list"),
        ("[node2]", "[node1]", 6, "repeats node1"),
        ("[node2]", "[../up]", 6, "must be a node's name"),
        ("  node2: {", "  node3: {", 8, "Maybe you meant node"),
        ("ray:", "path: x\nray:", 9, "path is given twice, first on line 1"),
        ("    shards:", "\tshards:", 4, "spaces, not tabs"),
        ("distributed_product_mode", "distributed_produce_mode", 10, "distributed_product_mode"),
        ("global", "globl", 10, "global"),
    ],
)
def test_a_mistake_is_named_and_placed(tmp_path, old, new, line, complaint):
    with pytest.raises(Error) as raised:
        load_config(saved(tmp_path, CLUSTER.replace(old, new)))
    assert complaint in raised.value.message
    assert "cluster.yaml" in raised.value.message
    assert raised.value.line == line


@pytest.mark.parametrize(
    "text",
    [
        "- a list",
        "path: &self [*self]",
        "path: " + "[" * 5000,
        "clusters: {c: {shards: []}}",
        "clusters: {c: {shards: [{weight: 0, replicas: [a]}]}}",
        "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
    ],
)
def test_nonsense_is_refused(tmp_path, text):
    with pytest.raises(Error, match="INVALID_CONFIG_PARAMETER"):
        load_config(saved(tmp_path, text))


def test_a_missing_file_gets_a_near_name(tmp_path):
    saved(tmp_path, CLUSTER)
    with pytest.raises(Error, match=r"Maybe you meant cluster\.yaml"):
        load_config(tmp_path / "cluster.yml")


@pytest.mark.parametrize(("name", "text"), [("config.xml", XML), ("config.yaml", YAML)])
def test_remote_servers(tmp_path, name, text):
    topology = load_any_config(saved(tmp_path, text, name)).topology
    assert list(topology.clusters) == ["main", "found"]
    cluster = topology.cluster("{cluster}")
    assert cluster.sites == (("a:9000", "b:9000"), ("@from_env=OTHER:9000",))
    assert cluster.weights == (2, 1)


def test_config_d_is_laid_over_the_main_file(tmp_path):
    main = saved(tmp_path, XML, "config.xml")
    saved(tmp_path, "macros: {cluster: found}", "config.d/macros.yaml")
    for source in (main, tmp_path):
        assert load_any_config(source).topology.cluster("{cluster}").name == "found"


def test_our_own_file_is_told_from_clickhouses(tmp_path):
    path = saved(tmp_path, CLUSTER)
    assert load_any_config(path) == load_config(path)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (XML.replace("</main>", ""), r"not valid XML: mismatched tag \(line 15"),
        (XML.replace("<host>b</host>", ""), r"needs a replica with a host \(line 8"),
        ("<clickhouse><logger/></clickhouse>", "no cluster under remote_servers"),
    ],
)
def test_a_mistake_in_xml(tmp_path, text, complaint):
    with pytest.raises(Error, match=complaint):
        load_any_config(saved(tmp_path, text, "config.xml"))
