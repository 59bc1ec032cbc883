"""Reading and writing recorded samples."""
