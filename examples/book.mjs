// Books a customer in for two hours, with nothing but Node 18 or later. docs/api.md has the rules.
//
//   DOOR_API_KEY=KEY node book.mjs https://doors.example.com order-1042 customer-7 store-17 front
const [service, booking, customer, gateway, ...doors] = process.argv.slice(2);
const now = Date.now();

// Send the same PUT again after a timeout, or with other times to move the booking. The PIN stays.
const response = await fetch(`${service}/v1/bookings/${encodeURIComponent(booking)}`, {
  method: "PUT",
  headers: { Authorization: `Bearer ${process.env.DOOR_API_KEY}`, "Content-Type": "application/json" },
  body: JSON.stringify({
    customer, gateway, doors, starts_at: new Date(now), ends_at: new Date(now + 2 * 3600_000), pin: true,
  }),
  signal: AbortSignal.timeout(30_000),
});
console.log(await response.text()); // Give the customer its `pin` and its `link`.
process.exitCode = response.ok ? 0 : 1;
