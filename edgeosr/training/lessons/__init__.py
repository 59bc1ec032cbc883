"""What each model is taught, and how."""
