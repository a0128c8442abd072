"""Compiles triggers and reasoning blocks into the automaton that runs until a grammar wakes."""
