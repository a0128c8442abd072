"""Sets of code points and regular expressions, which both compilers use."""
