"""The life of an unattended run, from being accepted to its outcome."""
