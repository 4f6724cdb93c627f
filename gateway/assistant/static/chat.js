const SIGN_IN = "Please sign in again. 请重新登录。";
const NO_ANSWER = "No answer came, so nothing is confirmed. 没有收到回复，结果未确认。";
const TOO_LONG = "That message is too long. 消息太长了。";
const ATTEMPTS = 3;

export function element(tag, className, text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

// A retry keeps the message's id, so it cannot open the door a second time.
async function post(base, token, text) {
  const id = crypto.getRandomValues(new Uint32Array(4)).join("-");
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    try {
      const response = await fetch(`${base}v1/chat`, {
        method: "POST",
        headers: { "Content-Type": "application/json", Authorization: `Bearer ${token}` },
        body: JSON.stringify({ id, text }),
        signal: AbortSignal.timeout(60000),
      });
      if (response.status === 401) return { reply: SIGN_IN };
      return { reply: NO_ANSWER, ...(await response.json().catch((error) => {
        if (response.status === 413) return { reply: TOO_LONG };
        throw error;
      })) };
    } catch {
      await new Promise((resume) => setTimeout(resume, 1000));
    }
  }
  return { reply: NO_ANSWER };
}

export function startChat(base, token, onAnswer = () => {}) {
  const log = document.getElementById("log");
  const input = document.getElementById("text");
  let queue = Promise.resolve();

  function send(text) {
    const bubble = element("p", "bubble desk waiting", "…");
    log.append(element("p", "bubble customer", text), bubble);
    log.scrollTop = log.scrollHeight;
    queue = queue.then(async () => {
      const answer = await post(base, token, text);
      bubble.textContent = answer.reply;
      bubble.className = `bubble desk ${answer.door?.outcome ?? ""}`;
      log.scrollTop = log.scrollHeight;
      onAnswer(answer);
    });
  }

  document.getElementById("composer").addEventListener("submit", (event) => {
    event.preventDefault();
    if (input.value.trim()) send(input.value);
    input.value = "";
  });
  fetch(`${base}healthz`).then((response) => response.json()).then((health) => {
    document.getElementById("model").textContent = health.model;
  });
  if (!token) log.append(element("p", "bubble desk", SIGN_IN));
  return send;
}
