"""The host's side of a conversation: the prompt, and the loop around the model."""
