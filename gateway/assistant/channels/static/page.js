import { startChat } from "./chat.js";
import { keep, recall } from "./storage.js";
import { language, words } from "./words.js";

// The token comes in the fragment, which is sent to no server, and is then taken out of the address bar.
function takeToken() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given === null) return false;
  keep("token", given);
  history.replaceState(null, "", location.pathname);
  return true;
}

takeToken();
const token = recall("token");
keep("token", token); // This tab stays with its customer if another link is opened in another tab.
// A link that differs only in its fragment does not load the page again by itself.
addEventListener("hashchange", () => takeToken() && location.reload());
document.documentElement.lang = language;
document.getElementById("text").placeholder = words.placeholder;
document.getElementById("send").textContent = words.send;
Object.assign(document.getElementById("sign-out"), { textContent: words.signOut, hidden: !token });
// Disabled until now, because a message sent before this script has loaded would be lost.
for (const control of document.getElementById("composer").elements) control.disabled = false;
startChat("", token);
navigator.serviceWorker?.register("static/offline.js", { scope: "./" }).catch(console.warn);
