"""The conformance suite, which is made for one vocabulary and one board. See docs/replay.md."""
