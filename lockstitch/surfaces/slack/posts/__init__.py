"""Messages that are posted whole, and once."""
