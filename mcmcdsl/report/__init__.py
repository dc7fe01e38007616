"""What users see: tables, JSON and the progress bar."""
