"""Shows data in a reply, as a chart or a table."""
