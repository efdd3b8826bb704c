"""Tables with declared fields, as transactions, and CSV in and out."""
