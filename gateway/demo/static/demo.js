// Joins the page's parts, and follows the demo and its simulator.
import { startChat } from "../chat/static/chat.js";
import { keep } from "../chat/static/storage.js";
import { Connection } from "../sim/static/connection.js";
import { actWhenDue, byId, connectControls, drawDoor, drawUnknown, notice } from "./door.js";
import { drawEvents, showTurn, showWaiting } from "./records.js";

let run;

// A reload keeps the token, and so the conversation. Another run of the demo has other keys and another model.
async function signIn(login) {
  if (sessionStorage.getItem("demo-run") !== run) {
    const { token } = await connection.request("api/token");
    keep("conversation", null);
    sessionStorage.setItem("demo-token", token);
    sessionStorage.setItem("demo-run", run);
  }
  if (login) {
    Object.assign(byId("console"), { href: login.url, textContent: `Console (${login.name}, ${login.password})`, hidden: false });
  }
  const send = startChat("chat/", sessionStorage.getItem("demo-token"), showTurn, showWaiting);
  for (const button of byId("suggestions").children) button.addEventListener("click", () => send(button.textContent));
}

let signedIn = false;
const connection = new Connection("api/state", {
  async show(demo) {
    if (run && run !== demo.run) return location.reload();
    run = demo.run;
    if (!signedIn) await signIn(demo.console);
    signedIn = true;
    drawDoor(await connection.request("sim/api/state"), demo);
    await actWhenDue(connection);
    return drawEvents(demo.events);
  },
  showLost: drawUnknown,
  showRefusal: notice,
});
connectControls(connection);
connection.follow();
