"""Makes the model from nothing: its sentences, its vocabulary and its weights."""
