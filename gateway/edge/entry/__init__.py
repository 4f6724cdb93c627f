"""Entry without the network: readers, credentials and schedules. `offline_entry` loads what is used."""
