// The service worker. It keeps the page's files, so that a reload with no network still shows the pass and the contact.
const FILES = ["../", "chat.css", "chat.js", "delivery.js", "page.js", "storage.js", "words.js"]
  .map((name) => new URL(name, location).href);
const CACHE = registration.scope;
const PATIENCE_MS = 2000;
let failedAt = 0;

async function load(url) {
  const cache = await caches.open(CACHE);
  const kept = await cache.match(url);
  // The files load one after another, and on a weak signal each would wait again.
  if (kept && Date.now() - failedAt < PATIENCE_MS) return kept;
  const response = await fetch(url, kept && { signal: AbortSignal.timeout(PATIENCE_MS) }).catch(Response.error);
  if (response.ok) return cache.put(url, response.clone()).then(() => response, () => kept ?? response);
  failedAt = Date.now();
  return kept ?? response;
}

addEventListener("install", (event) => event.waitUntil(caches.open(CACHE).then((cache) => cache.addAll(FILES))));
addEventListener("fetch", (event) => {
  const [url] = event.request.url.split(/[?#]/);
  if (FILES.includes(url)) event.respondWith(load(url));
});
