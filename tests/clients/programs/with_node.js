// Queries, inserts and streams through @clickhouse/client.
const assert = require("node:assert/strict");
const { Readable } = require("node:stream");
const { createClient } = require("@clickhouse/client");

const client = createClient({
  url: `http://127.0.0.1:${process.env.HTTP_PORT}`,
  compression: { request: true, response: true },
  clickhouse_settings: {
    date_time_output_format: "iso",
    date_time_input_format: "best_effort",
    output_format_json_quote_64bit_integers: 1,
    send_progress_in_http_headers: 1,
    http_headers_progress_interval_ms: "50",
    async_insert: 1,
  },
});
const ask = async (query, format, more) => (await client.query({ query, format, ...more })).json();
const insert = (format, values) => client.insert({ table: "all_t", format, values });

async function main() {
  assert.ok((await client.ping()).success && (await client.ping({ select: true })).success);
  const meta = [{ name: "id", type: "Int64" }, { name: "name", type: "String" }];
  await insert(undefined, [[1, "it's"]]);
  await insert("JSONEachRow", [{ id: "2", name: "é" }]);
  await insert("JSONCompactEachRowWithNames", [["name", "id"], ["c", 3]]);
  await insert("JSON", { meta, data: [{ id: 4, name: "d" }] });
  await insert("JSONObjectEachRow", { any: { id: 5, name: "e" } });
  await insert("JSONColumnsWithMetadata", { meta, data: { id: [6], name: ["f"] } });
  await insert("CSV", Readable.from(["7,g\n"], { objectMode: false }));
  await insert("JSONEachRow", Readable.from(Array.from({ length: 1000 }, (_, n) => ({ id: 10 + n }))));

  const query_params = { names: ["it's", "é"], at: new Date(1709373600123) };
  const sql = "SELECT id, {at:DateTime64(3)} AS at FROM all_t WHERE name IN {names:Array(String)} ORDER BY id";
  const rows = ["1", "2"].map((id) => ({ id, at: "2024-03-02T10:00:00.123Z" }));
  assert.deepEqual((await ask(sql, "JSON", { query_params })).data, rows);
  const events = await ask(sql, "JSONEachRowWithProgress", { query_params });
  assert.deepEqual(events.filter((event) => event.row).map((event) => event.row), rows);
  assert.ok(events.some((event) => event.progress));

  let streamed = 0;
  for await (const some of (await client.query({ query: "SELECT * FROM all_t", format: "JSONCompactEachRow" })).stream()) {
    streamed += some.length;
  }
  assert.equal(streamed, 1007);
  assert.deepEqual(await ask("SELECT sleep(0.2) AS slow", "JSONEachRow"), [{ slow: 0 }]);
  await assert.rejects(ask("SELECT * FROM nothing", "JSON"), { code: "60", type: "UNKNOWN_TABLE" });
  await assert.rejects(ask("SELECT throwIf(NOT sleep(0.2)) FROM numbers(1)", "JSON"), { code: "395" });
  await client.close();
}

main();
