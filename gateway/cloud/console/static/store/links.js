/** The address of a store's page. `parts` are a tab, and for "diagnose" a command's id. */
export const storeLink = (...parts) => `#at=store/${parts.map(encodeURIComponent).join("/")}`;
