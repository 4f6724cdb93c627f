// Requests to the fleet service. Every one has a deadline.

const ROLES = ["viewer", "operator", "admin"];
const READ_TIMEOUT_S = 8;
// The service needs 16 s to give up on a store that does not answer.
const CHANGE_TIMEOUT_S = 25;
const NOT_AFTER_S = 15;

let clockOffsetMs = 0;
export const session = { user: null, onEnded() {} };

/** The service said no, so this request did nothing. After any other error, it may have acted. */
export class Refused extends Error {
  constructor({ reason, detail }) {
    super(detail);
    this.reason = reason;
  }
}

export const may = (role) => ROLES.indexOf(session.user?.role) >= ROLES.indexOf(role);

/** By the service's clock, since a phone's may be wrong. */
export const now = () => (Date.now() + clockOffsetMs) / 1000;

/** The same key makes a repeated request act once at most. */
export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** A tag for templates that escapes each value: path`/v1/gateways/${id}`. */
export const path = (parts, ...values) => String.raw({ raw: parts }, ...values.map(encodeURIComponent));

async function request(method, route, { query = {}, body, key, urgent, timeoutS }) {
  // Relative, so that a proxy may serve all of this under a path.
  const url = new URL(`..${route}`, location.href);
  for (const [name, value] of Object.entries(query)) {
    if (value != null && value !== "") url.searchParams.set(name, value);
  }
  const user = session.user;
  const startedAt = Date.now();
  const response = await fetch(url, {
    method,
    cache: "no-store",
    signal: AbortSignal.timeout(timeoutS * 1000),
    body: body && JSON.stringify(body),
    headers: {
      "X-CSRF-Token": user?.csrf_token ?? "",
      ...(body && { "Content-Type": "application/json" }),
      ...(key && { "Idempotency-Key": key }),
      ...(urgent && { "X-Not-After": Math.ceil(now() + NOT_AFTER_S) }),
    },
  });
  const serverTime = Date.parse(response.headers.get("Date"));
  if (response.ok && serverTime && Date.now() - startedAt < 3000) clockOffsetMs = serverTime - Date.now();
  const type = response.headers.get("Content-Type");
  if (type === "application/problem+json" && response.status < 500) {
    const refused = new Refused(await response.json());
    const ended = ["unauthenticated", "forged_request"].includes(refused.reason);
    if (ended && user && user === session.user) session.onEnded();
    throw refused;
  }
  // The outcomes `failed` and `unknown` come with 409 and 504. A proxy's own 504 is not an answer.
  const hasOutcome = [409, 504].includes(response.status) && type === "application/json";
  if (!response.ok && !hasOutcome) throw new Error(`HTTP ${response.status}`);
  return response;
}

export async function get(route, query) {
  const response = await request("GET", route, { query, timeoutS: READ_TIMEOUT_S });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response.json();
}

export const getFile = async (route, query) => (await request("GET", route, { query, timeoutS: 300 })).blob();

/** The first `count` items of a list, and whether there are more. */
export async function list(route, query, count = Infinity) {
  const items = [];
  let after = null;
  do {
    const page = await get(route, { ...query, after, limit: Math.min(count - items.length, 1000) });
    items.push(...page.items);
    after = page.next;
  } while (after && items.length < count);
  return { items, more: after !== null };
}

/** The service refuses an `urgent` request that reaches it late. */
export async function post(route, body, { key, urgent } = {}) {
  const response = await request("POST", route, { body, key, urgent, timeoutS: CHANGE_TIMEOUT_S });
  return response.status === 204 ? null : response.json();
}

export const put = async (route, body) =>
  (await request("PUT", route, { body, timeoutS: CHANGE_TIMEOUT_S })).json();

export async function remove(route, query) {
  const response = await request("DELETE", route, { query, timeoutS: CHANGE_TIMEOUT_S });
  return response.status === 204 ? null : response.json();
}
