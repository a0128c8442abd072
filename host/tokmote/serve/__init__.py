"""OpenAI's chat API in front of a model and a device. It needs the extra `serve`."""
