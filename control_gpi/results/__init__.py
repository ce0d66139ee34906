"""Plain records, their systems and their storage."""
