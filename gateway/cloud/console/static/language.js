// Words and times in the user's language. Each entry of `words/` is a pair: English, then Chinese.

import * as alerts from "./words/alerts.js";
import * as doors from "./words/doors.js";
import * as joins from "./words/joins.js";
import * as pages from "./words/pages.js";
import * as people from "./words/people.js";
import * as protocol from "./words/protocol.js";

const WORDS = { ...alerts.WORDS, ...doors.WORDS, ...joins.WORDS, ...pages.WORDS, ...people.WORDS, ...protocol.WORDS };
// A wrong clock in a store can report any time.
const LATEST_S = 1e11;

export let locale = chosen() ?? (navigator.language.startsWith("zh") ? "zh-CN" : "en-GB");
export const timeZone = Intl.DateTimeFormat().resolvedOptions().timeZone;

function chosen() {
  try {
    return localStorage.getItem("locale");
  } catch {
    return null; // The browser blocks storage.
  }
}

export function switchLanguage() {
  locale = locale === "zh-CN" ? "en-GB" : "zh-CN";
  try {
    localStorage.setItem("locale", locale);
  } catch {
    // The choice then lasts until the page is closed.
  }
}

/** `values` replace {0}, {1} and so on. */
export const t = (key, ...values) =>
  WORDS[key][locale === "zh-CN" ? 1 : 0].replace(/\{(\d)\}/g, (_, index) => values[index]);

export const has = (key) => Object.hasOwn(WORDS, key);

/** A newer store may use a name that we do not know. It is then shown as it is. */
export const named = (kind, name) => (has(`${kind}.${name}`) ? t(`${kind}.${name}`) : String(name ?? ""));

/** The service's own callers have names in brackets, and a user's ends with one. */
export const callerName = (caller) =>
  caller?.replace(/\(([a-z ]+)(: .*)?\)$/, (all, kind, user = "") => {
    const key = `caller.${kind.replaceAll(" ", "_")}`;
    return has(key) ? t(key) + user : all;
  });

export const doorName = (store, door) =>
  door && Object.hasOwn(store.door_names ?? {}, door) ? store.door_names[door] : door;

export const joined = (...parts) => parts.filter(Boolean).join(" · ");

const formats = new Map();

function format(seconds, options) {
  const key = locale + JSON.stringify(options);
  if (!formats.has(key)) formats.set(key, new Intl.DateTimeFormat(locale, options));
  return formats.get(key).format(Math.min(Math.max(seconds, 0), LATEST_S) * 1000);
}

export const clock = (seconds) => format(seconds, { timeStyle: "medium" });
export const hourOf = (seconds) => format(seconds, { timeStyle: "short" });
export const dayOf = (seconds) => format(seconds, { month: "short", day: "numeric" });
export const fullDate = (seconds) => format(seconds, { dateStyle: "full" });
export const dateTime = (seconds) => format(seconds, { dateStyle: "medium", timeStyle: "short" });
export const moment = (seconds, { year } = {}) =>
  `${year ? format(seconds, { dateStyle: "medium" }) : dayOf(seconds)} ${clock(seconds)}`;

export function duration(seconds) {
  const [unit, size] = seconds >= 86400 ? ["day", 86400] : seconds >= 3600 ? ["hour", 3600] : ["minute", 60];
  const words = new Intl.NumberFormat(locale, { style: "unit", unit, unitDisplay: "long" });
  return words.format(Math.floor(seconds / size));
}

/** The value of a date-and-time input, which is in the browser's time zone. */
export function inputTime(seconds) {
  const offset = new Date(seconds * 1000).getTimezoneOffset() * 60;
  return new Date((seconds - offset) * 1000).toISOString().slice(0, 16);
}

export const secondsOf = (input) => (input.value ? new Date(input.value).getTime() / 1000 : null);
