// Requests to the server. The page is one session, and the password is never stored.

export const CANCELLED = 394;
export const SESSION_NOT_FOUND = 372;
export const SESSION_IS_LOCKED = 373;
export const UNREACHABLE = "unreachable";
const NOT_SIGNED_IN = [192, 193, 194, 516]; // old servers use the first three

export const secret = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
export const needsLogin = (error) => NOT_SIGNED_IN.includes(error?.code);

let credentials = {};
let session = { session_id: secret(), session_timeout: 3600 };

export function useLogin(user, password) {
  const bytes = new TextEncoder().encode(`${user}:${password}`);
  credentials = { Authorization: `Basic ${btoa(String.fromCharCode(...bytes))}` };
}

// Once it holds a SET, a USE or a temporary table, its loss must be an error.
export function requireSession(isRequired) {
  session = { ...session, session_check: Number(isRequired) };
}

// Gives the view's data, or else { error: { code, text } }. A named run is made in the session.
export async function ask(view, text = "", { settings, run, signal } = {}) {
  const fields = new URLSearchParams({ ...(run && session), ...settings });
  const headers = { ...credentials, ...(run && { "X-Shardjoin-Run": run }) };
  try {
    const response = await fetch(`play/${view}?${fields}`, { method: "POST", body: text, headers, signal });
    if (response.ok) return await response.json();
    const code = Number(response.headers.get("X-ClickHouse-Exception-Code"));
    if (code) return { error: { code, text: (await response.text()).trim() } };
    return { error: { code: UNREACHABLE, text: `The server cannot be reached: HTTP ${response.status}.` } };
  } catch {
    return { error: { code: UNREACHABLE, text: "The server cannot be reached." } };
  }
}

// Whether the server heard.
export async function cancel(run) {
  const request = {
    method: "POST",
    headers: { "X-Shardjoin-Run": run },
    signal: AbortSignal.timeout(10_000),
  };
  return fetch("play/stop", request).then(
    (response) => response.ok,
    () => false,
  );
}
