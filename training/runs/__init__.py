"""A run's life: set-up, fine-tuning, checkpoints, resuming, records and interruptions."""
