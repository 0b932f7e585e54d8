"""Writing and sending queued mail, and alerts to owners."""
