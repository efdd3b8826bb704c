"""Measurements of the whole product, against the simulator."""
