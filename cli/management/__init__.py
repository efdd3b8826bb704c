"""Commands that call operations but are written by hand, as they read files or talk with the terminal."""
