"""What crosses Temporal: names, ids, inputs and outcomes."""
