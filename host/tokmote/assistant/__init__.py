"""An assistant: its file, its cases, and the prompt that they make for a model."""
