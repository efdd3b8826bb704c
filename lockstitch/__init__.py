"""The library that the workflows, the API and the command line stand on."""
