"""What the host and the C agree on: images, sampler options, the protocol and limits."""
