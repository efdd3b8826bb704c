"""Queues what is delivered outside a reply. `workflows/delivery.py` then sends it."""
