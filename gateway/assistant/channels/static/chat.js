import { deliver, followProgress, request, serverNow } from "./delivery.js";
import { keep, recall } from "./storage.js";
import { words } from "./words.js";

// How long "the door is unlocked" is shown as news.
const UNLOCKED_FOR_MS = 5000;
const WELCOME_RETRY_MS = 3000;
const CHECK_PASSES_MS = 5000;
const KEPT_MESSAGES = 50;
const KEPT_FOR_MS = 12 * 3600_000;
// New buttons take no tap for this long, since it was meant for the old ones.
const NEW_BUTTONS_MS = 1000;

export function element(tag, className, text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

// `value` tells apart buttons that have one label.
function button(label, onclick, disabled, value) {
  return Object.assign(element("button", "", label), { type: "button", onclick, disabled, value });
}

// Returns whether the row has other controls now. The same ones stay, or a finger on one would lose its tap.
function fill(row, controls) {
  const names = (nodes) => JSON.stringify([...nodes].map((each) => [each.textContent, each.value]));
  const renewed = names(row.children) !== names(controls);
  if (renewed) row.replaceChildren(...controls);
  else controls.forEach(({ disabled }, index) => { row.children[index].disabled = disabled; });
  return renewed;
}

// Makes `link` lead to the staff.
function contactLink(link, { text, url }) {
  link.textContent = `${url?.startsWith("tel:") ? words.call : words.staff} ${text}`;
  return Object.assign(link, url && { href: url });
}

function customerOf(token) {
  try {
    return JSON.parse(atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"))).sub;
  } catch {
    return null;
  }
}

const unanswered = ({ state }) => state === "waiting" || state === "lost";

// A reload keeps the conversation. A new link keeps only the same customer's passes and unanswered messages.
function restore(token) {
  const saved = recall("conversation");
  if (!saved || customerOf(saved.token) !== customerOf(token)) return [];
  const current = (each) => Date.now() - each.askedAt < KEPT_FOR_MS && (saved.token === token || unanswered(each));
  return saved.messages.filter((each) => current(each) || hasValidPass(each));
}

function outcomeOf({ answer }) {
  // A `failed` that the gateway did not store does not say whether the door opened.
  return answer?.door?.outcome === "failed" && answer.door.seq === undefined ? "unknown" : answer?.door?.outcome ?? "";
}

// The server offers a button with a confirmed result only to say that the door has locked again.
const saysUnlocked = (message) => outcomeOf(message) === "confirmed" && !message.answer.buttons?.length;
const isNews = (message) => saysUnlocked(message) && Date.now() - message.answeredAt < UNLOCKED_FOR_MS;
const hasValidPass = ({ answer, passEnded }) =>
  Boolean(answer?.pass) && !passEnded && serverNow() < 1000 * answer.pass.valid_until;

class Chat {
  constructor(base, token, onAnswer, onSend) {
    Object.assign(this, { base, token, onAnswer, onSend });
    this.messages = restore(token);
    this.bubbles = new Map();
    this.pictures = new Map();
    this.shownAsNews = new Set();
    this.openButtons = [words.open];
    this.menu = [];
    this.signedOut = null;
    this.queue = Promise.resolve();
    this.log = document.getElementById("log");
    this.greeting = element("p", "greeting");
    this.buttons = Object.assign(element("div", ""), { id: "buttons" });
    this.menuRow = Object.assign(element("div", ""), { id: "menu" });
    this.log.append(this.greeting);
    this.log.after(this.buttons, this.menuRow);
    // A phone that slept has run no timers.
    document.addEventListener("visibilitychange", () => this.draw());
    for (const message of this.messages.filter(({ state }) => state === "waiting")) this.enqueue(message);
    this.draw();
    this.welcome();
    this.checkPasses();
  }

  // A pass stays while the server cannot be asked, since the phone may be offline too.
  async checkPasses() {
    for (const message of this.pictures.keys()) {
      const { status } = await request(this.base, this.token, `chat/${message.id}/pass`).catch(() => ({}));
      message.passEnded ||= status === 404;
    }
    if (this.pictures.size) this.draw();
    setTimeout(() => this.checkPasses(), CHECK_PASSES_MS);
  }

  async welcome() {
    try {
      const { status, answer } = await request(this.base, this.token, "welcome");
      this.greeting.textContent = this.token ? answer.greeting ?? answer.reply : words.noLink;
      if (status === 401) this.signedOut = answer;
      this.openButtons = answer.buttons ?? this.openButtons;
      this.menu = answer.menu ?? [];
      const heading = document.getElementById("store");
      if (heading && answer.store) document.title = heading.textContent = answer.store;
    } catch {
      this.greeting.textContent = words.offline;
      setTimeout(() => this.welcome(), WELCOME_RETRY_MS);
    }
    this.draw();
  }

  // `label` is given for a button, which does not wait behind typed messages.
  send(text, label) {
    const id = crypto.getRandomValues(new Uint32Array(4)).join("-");
    const writtenDuring = this.messages.find(({ state }) => state === "waiting")?.id;
    const asksForPerson = text === this.menu.at(-1)?.text;
    const message = { id, text, label, writtenDuring, asksForPerson, askedAt: Date.now(), state: "waiting" };
    this.messages.push(message);
    this.inUse = true;
    this.draw();
    if (label) this.deliver(message);
    else this.enqueue(message);
  }

  retry(message) {
    this.inUse = true;
    Object.assign(message, { askedAt: Date.now(), state: "waiting", waitingFor: null });
    this.draw();
    this.deliver(message);
  }

  enqueue(message) {
    this.queue = this.queue.then(() => this.deliver(message)).catch(reportError);
  }

  async deliver(message) {
    this.onSend();
    const stopFollowing = followProgress(this.base, this.token, message, (waitingFor) => {
      message.waitingFor = waitingFor;
      this.draw();
    });
    Object.assign(message, await deliver(this.base, this.token, message));
    stopFollowing();
    if (message.state === "signedOut") this.signedOut = message.answer;
    this.draw();
    this.onAnswer(message.answer);
  }

  draw() {
    const [token, messages] = [this.token, this.messages.slice(-KEPT_MESSAGES)];
    // The computer may be shared, so a closed tab leaves only what is still needed at the door.
    const needed = messages.filter((each) => unanswered(each) || hasValidPass(each));
    keep("conversation", { token, messages }, { token, messages: needed });
    const [call, support] = [document.getElementById("call"), recall("support")];
    call.hidden = !support;
    if (support && !call.textContent.endsWith(support.text)) contactLink(call, support);
    const changed = this.messages.map((message) => this.drawMessage(message)).includes(true);
    if (this.drawButtons() || changed) this.log.scrollTop = this.log.scrollHeight;
    clearTimeout(this.timer);
    if (this.messages.some(isNews) || this.pictures.size) this.timer = setTimeout(() => this.draw(), 250);
  }

  // Returns whether its text changed.
  drawMessage(message) {
    if (!this.bubbles.has(message)) {
      this.bubbles.set(message, element("p", ""));
      this.log.append(element("p", "bubble customer", message.label ?? message.text), this.bubbles.get(message));
    }
    let text = words.waiting[message.waitingFor] ?? "…";
    let look = "waiting";
    if (message.state !== "waiting") {
      text = message.answer.reply;
      look = message.state === "lost" ? "unknown" : outcomeOf(message);
      if (isNews(message)) this.shownAsNews.add(message);
      else if (look === "confirmed") look += " past";
      if (saysUnlocked(message) && !isNews(message)) {
        const note = words.relocked(new Date(message.answeredAt).toLocaleTimeString());
        text = this.shownAsNews.has(message) ? `${text}\n\n${note}` : note;
      }
      // The last line of such a reply tells how to use the pass.
      if (message.answer.pass && !hasValidPass(message)) text = text.replace(/.*$/, words.passEnded);
    }
    const bubble = this.bubbles.get(message);
    this.drawPass(message, bubble);
    bubble.className = `bubble desk ${look}`;
    if (bubble.textContent === text) return false;
    bubble.textContent = text;
    return true;
  }

  drawPass(message, bubble) {
    if (!hasValidPass(message)) {
      this.pictures.get(message)?.remove();
      this.pictures.delete(message);
    } else if (!this.pictures.has(message)) {
      const picture = Object.assign(element("img", "pass"), { src: message.answer.pass.image, alt: words.pass });
      picture.dataset.token = message.answer.pass.token;
      // On a small phone the code pushes the reply out of view, so it has words of its own.
      const figure = element("figure", "");
      const end = new Date(1000 * message.answer.pass.valid_until)
        .toLocaleTimeString(navigator.language, { hour: "2-digit", minute: "2-digit", timeZoneName: "short" });
      figure.append(picture, element("figcaption", "", words.holdPass(end)));
      this.pictures.set(message, figure);
      bubble.after(figure);
    }
  }

  // Returns whether there are new ones.
  drawButtons() {
    const last = this.messages.at(-1);
    // A lost message from before the latest reply may have been taken back, so it is never sent again.
    const sinceReply = this.messages.slice(this.messages.findLastIndex(({ state }) => state === "answered") + 1);
    const lost = sinceReply.slice(-3).find(({ state }) => state === "lost");
    const offered = last?.state === "answered" && last.answer.buttons?.length ? last.answer.buttons : this.openButtons;
    // A second tap must not release the lock again behind the customer.
    const busy = (text) => this.messages.some((each) => each.text === text && (each.state === "waiting" || isNews(each)));
    const toButton = ({ label, text }) => button(label, () => this.send(text, label), busy(text), text);
    let shown = offered.filter(({ text }) => !this.menu.some((each) => each.text === text)).map(toButton);
    if (lost && last.state === "lost") shown = [button(words.retry, () => this.retry(lost), false, lost.id)];
    const support = last?.state === "lost" ? last.asksForPerson && recall("support") : last?.answer?.support;
    if (support?.url) shown.push(contactLink(element("a", ""), support));
    if (this.signedOut) {
      const href = this.signedOut.sign_in_url;
      shown = href ? [Object.assign(element("a", "", words.signIn), { href })] : [];
      for (const control of document.getElementById("composer").elements) control.disabled = true;
    }
    fill(this.menuRow, this.signedOut ? [] : this.menu.map(toButton));
    const renewed = fill(this.buttons, shown);
    if (renewed && this.inUse) {
      this.buttons.inert = true;
      clearTimeout(this.inertTimer);
      this.inertTimer = setTimeout(() => { this.buttons.inert = false; }, NEW_BUTTONS_MS);
    }
    return renewed;
  }
}

// Needs the elements #call, #log, #composer and #text. Fills #store and #model if the page has them.
// `onAnswer` gets each answer. One that never came from the server has no `door`.
export function startChat(base, token, onAnswer = () => {}, onSend = () => {}) {
  const chat = new Chat(base, token, onAnswer, onSend);
  const input = document.getElementById("text");
  document.getElementById("composer").addEventListener("submit", (event) => {
    event.preventDefault();
    if (input.value.trim()) chat.send(input.value);
    input.value = "";
  });
  const model = document.getElementById("model");
  if (model) {
    fetch(`${base}healthz`).then((response) => response.json()).then((health) => {
      model.textContent = health.model;
    }, () => {});
  }
  return (text) => chat.send(text);
}
