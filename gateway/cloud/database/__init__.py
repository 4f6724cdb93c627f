"""The one database: its tables, its migrations, and the way to run a transaction."""
