// Asking a store for a report.

import { Refused, post } from "../api.js";
import { joined, named, t } from "../language.js";

/** Every page of the report. Throws Refused if the store gives none. */
export async function report(page, name, query = null) {
  const pages = [];
  do {
    const result = await post(`${page.route}/inspect`, { report: name, query });
    if (result.outcome !== "confirmed") {
      const why = joined(named("reason", result.reason), result.token && result.detail);
      throw new Refused({ reason: "no_report", detail: t("noReport", why) });
    }
    pages.push(result.report);
    query = result.report.next;
  } while (query);
  return pages;
}
