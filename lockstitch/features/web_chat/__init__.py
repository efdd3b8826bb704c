"""What people do to web chats and web channels outside a conversation, such as sharing one or joining one."""
