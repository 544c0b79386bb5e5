const REPLY_MS = 60_000;
// A proxy may serve the page under a prefix, with or without a slash at its end.
const BASE = location.origin + location.pathname.replace(/\/?$/, "/");

// The token is kept in memory only, so it is gone when the tab closes.
const access = { token: null, onRefused: null };

// A header holds bytes, and the server expects the token's UTF-8.
const asBytes = (text) => String.fromCharCode(...new TextEncoder().encode(text));

// Gives the server's JSON, or throws an error whose message is for the user.
async function call(path, body) {
  const { token } = access, headers = { "Content-Type": "application/json" };
  if (token) headers.Authorization = `Bearer ${asBytes(token)}`;
  const request = { headers, method: body ? "POST" : "GET", body: JSON.stringify(body) };
  let response;
  try {
    response = await fetch(BASE + path, { ...request, signal: AbortSignal.timeout(REPLY_MS) });
  } catch {
    throw new Error("The server does not answer.");
  }
  const reply = await response.json().catch(() => null);
  if (response.ok && reply) return reply;
  if (response.status === 401 && token === access.token) access.onRefused();
  if (typeof reply?.detail === "string") throw new Error(reply.detail);
  if ([502, 503, 504].includes(response.status)) {
    throw new Error(`The server is down or restarting (HTTP ${response.status}).`);
  }
  throw new Error(
    `The reply did not come from ackrec (HTTP ${response.status}). If a proxy wants you to sign in, reload the page.`,
  );
}

const search = (kind, text) => call(`explorer/search?${new URLSearchParams({ kind, text })}`);
