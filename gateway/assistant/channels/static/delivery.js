// Getting a message's answer over a bad network. Every attempt keeps the id, so none can open a second time.
import { keep, recall } from "./storage.js";
import { language, words } from "./words.js";

const ATTEMPTS = 3;
const PAUSE_MS = 1000;
const TIMEOUT_MS = 25000;
const ASK_PROGRESS_MS = 1500;
// After this long the customer may have left, so the page only asks what became of the message.
const SEND_WITHIN_MS = 60000;

// A phone's clock may be wrong, and a pass ends by the server's.
let phoneAheadMs = recall("phoneAheadMs") ?? 0;
export const serverNow = () => Date.now() - phoneAheadMs;

export async function request(base, token, path, body) {
  const response = await fetch(`${base}v1/${path}`, {
    method: body ? "POST" : "GET",
    headers: {
      "Content-Type": "application/json",
      "Accept-Language": language,
      Authorization: `Bearer ${encodeURI(token ?? "")}`,
    },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  const answer = await response.json().catch((error) => {
    if (response.status === 413) return {};
    throw error;
  });
  if (answer.support || (path === "welcome" && response.ok)) keep("support", answer.support);
  if (response.status >= 500) throw new Error(`HTTP ${response.status}`);
  phoneAheadMs = Date.now() - (Date.parse(response.headers.get("Date")) || Date.now());
  keep("phoneAheadMs", phoneAheadMs);
  const serverMs = Number(response.headers.get("Server-Timing")?.match(/app;dur=(\d+)/)?.[1] ?? 0);
  return { status: response.status, answer, serverMs };
}

// Tells `show` again and again what the reply is waiting for. Returns the function that ends this.
export function followProgress(base, token, message, show) {
  const timer = setInterval(async () => {
    show(message.waitingFor ?? "reply");
    const asking = request(base, token, `chat/${message.id}/progress`);
    show(await asking.then(({ answer }) => answer.waiting_for ?? "reply", () => "network"));
  }, ASK_PROGRESS_MS);
  return () => clearInterval(timer);
}

// Gives the message's new state, its answer, and the earliest time at which the server can have written that.
export async function deliver(base, token, message) {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    if (attempt) await new Promise((resume) => setTimeout(resume, PAUSE_MS));
    const started = Date.now();
    const body = { id: message.id, text: message.text, written_during: message.writtenDuring };
    try {
      const { status, answer, serverMs } = started - message.askedAt < SEND_WITHIN_MS
        ? await request(base, token, "chat", body)
        : await request(base, token, `chat/${message.id}`);
      if (status === 401) return { state: "signedOut", answer: { reply: words.signInAgain, ...answer } };
      if (status === 404) return { state: "lost", answer: { reply: words.notSent } };
      if (status === 413) answer.reply ??= words.tooLong;
      if (answer.reply) return { state: "answered", answer, answeredAt: started + serverMs };
    } catch {
      // The next attempt follows.
    }
  }
  return { state: "lost", answer: { reply: message.asksForPerson ? words.lostHelp : words.lost } };
}
