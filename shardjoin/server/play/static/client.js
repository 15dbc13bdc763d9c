// The server, through the HTTP interface that any client uses. The page is one session.

export const MAX_ROWS = 1000;
export const TABLE_FORMAT = "TabSeparatedWithNamesAndTypes";
const MAX_CHARACTERS = 4_000_000;
const AUTHENTICATION_FAILED = "516";

const session = crypto.getRandomValues(new Uint32Array(4)).join("-");
let password = ""; // never stored

async function post(path, sql, { settings = {}, signal, askPassword }) {
  const fields = new URLSearchParams({ session_id: session, session_timeout: 3600, ...settings });
  for (;;) {
    const secret = String.fromCharCode(...new TextEncoder().encode(`default:${password}`));
    const headers = password ? { Authorization: `Basic ${btoa(secret)}` } : {};
    const response = await fetch(`${path}?${fields}`, { method: "POST", body: sql, headers, signal });
    if (response.ok) return response;
    const error = new Error((await response.text()).trim());
    if (response.headers.get("X-ClickHouse-Exception-Code") !== AUTHENTICATION_FAILED) throw error;
    password = await askPassword();
    if (!password) throw error;
  }
}

export async function view(name, sql, request) {
  return (await post(`play/${name}`, sql, request)).json();
}

// Hangs up, which stops the statement, once there is more than the page shows.
export async function execute(sql, request) {
  const settings = { ...request.settings, default_format: TABLE_FORMAT, enable_http_compression: 0 };
  const { body, headers } = await post("./", sql, { ...request, settings });
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  const isWhole = headers.has("Content-Length");
  const mark = `\r\n__exception__\r\n${headers.get("X-ClickHouse-Exception-Tag")}\r\n`;
  const format = headers.get("X-ClickHouse-Format");
  let text = "";
  for (let lines = 0; isWhole || (lines <= MAX_ROWS + 2 && text.length < MAX_CHARACTERS); ) {
    const { value, done } = await reader.read();
    if (done) return { text, format, summary: isWhole && JSON.parse(headers.get("X-ClickHouse-Summary")) };
    text += value;
    lines += value.split("\n").length - 1;
    if (text.includes(mark)) throw new Error(text.split(mark)[1].split("\n")[0]);
  }
  await reader.cancel();
  return { text: text.slice(0, text.lastIndexOf("\n") + 1), format, isCut: true };
}
