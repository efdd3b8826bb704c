"""The way out of the machine. One rule chooses a request's proxy, and every HTTP client asks it."""
