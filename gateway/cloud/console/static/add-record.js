// Adding a store from its enrolment record.

import { Refused, get, path, post } from "./api.js";
import { ask } from "./dialog.js";
import { field, fill, form, h } from "./dom.js";
import { keep } from "./kept.js";
import { t } from "./language.js";
import { attempt, notice, noticeArea } from "./notices.js";
import { storeLink } from "./store/links.js";

const MAX_RECORD_BYTES = 1 << 20;

function parse(text) {
  try {
    const record = JSON.parse(text.trim());
    return typeof record?.gateway === "string" && record.gateway ? record : null;
  } catch {
    return null;
  }
}

export async function exists(gateway) {
  try {
    return Boolean(await get(path`/v1/gateways/${gateway}`));
  } catch (error) {
    if (error instanceof Refused) return false;
    throw error;
  }
}

export function recordForm() {
  const name = h("input", { maxLength: 256 });
  const text = h("textarea", { required: true, rows: 8, spellcheck: false, autocapitalize: "none" });
  const file = h("input", { type: "file" });
  const area = noticeArea();
  const refuse = (words) => fill(area, notice("bad", t("notDone"), t(words)));

  file.onchange = () => {
    const [chosen] = file.files;
    if (!chosen) return;
    if (chosen.size > MAX_RECORD_BYTES) return refuse("notARecord");
    // Unlike `chosen.text()`, this also reads the UTF-16 that PowerShell writes.
    const reader = new FileReader();
    reader.onload = () => (text.value = reader.result);
    reader.readAsText(chosen);
  };

  async function add() {
    const record = parse(text.value);
    if (!record) return refuse("notARecord");
    // The service checks a record. This only keeps a private key from leaving the browser.
    if (Array.isArray(record.keys) && record.keys.some((key) => key?.d)) return refuse("privateKey");
    if (await exists(record.gateway)) {
      const warning = h("p", t("replaceStoreHint"));
      if (!(await ask(t("replaceStore", record.gateway), t("replace"), warning, "danger"))) return;
    }
    const store = await post("/v1/gateways", {
      ...record,
      ...(name.value.trim() && { name: name.value.trim() }),
    });
    location.hash = storeLink(store.gateway);
  }

  return h(
    "div.stack",
    h("p", t("addStoreHint"), " ", h("code", "door-gateway keys enrolment")),
    form(
      t("addStore"),
      () => attempt(area, add),
      field(t("storeName"), keep("recordName", name)),
      field(t("record"), keep("record", text)),
      field(t("recordFile"), file),
    ),
    area,
  );
}
