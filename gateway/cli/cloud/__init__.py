"""The commands that run and manage the cloud service and the demo."""
