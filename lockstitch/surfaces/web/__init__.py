"""The web surface: chats and channels in the console, and what the pages about conversations show."""
