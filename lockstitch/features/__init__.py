"""One folder for each capability."""
