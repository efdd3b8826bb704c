"""`lockstitch demo`: the real product, between a simulated Slack and a model."""
