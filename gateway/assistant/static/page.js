import { startChat } from "./chat.js";

// The token comes in the fragment, which is sent to no server, and is then taken out of the address bar.
const given = new URLSearchParams(location.hash.slice(1)).get("token");
if (given) {
  sessionStorage.setItem("token", given);
  history.replaceState(null, "", location.pathname);
}
startChat("", sessionStorage.getItem("token"));
