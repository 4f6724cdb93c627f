"""The one cloud service: stores, commands, credentials, history, alerts, the API and the console."""
