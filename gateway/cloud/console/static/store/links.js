/** The address of a store's page. `parts` are a tab, and for "diagnose" a command's id. */
export const storeLink = (...parts) => `#at=store/${parts.map(encodeURIComponent).join("/")}`;

/** The address of a person's page, or of another `view` of them. */
export const personLink = (customer, view = "person") => `#at=${view}/${encodeURIComponent(customer)}`;

export const joinLink = (gateway) => `#at=add/${encodeURIComponent(gateway)}`;
