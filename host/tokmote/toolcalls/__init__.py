"""Tools, the formats in which models call them, their grammars, and reading calls back."""
