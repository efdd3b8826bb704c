"""Unattended runs, whatever starts them."""
