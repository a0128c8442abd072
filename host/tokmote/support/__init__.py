"""Plumbing that every part uses: errors, files, checked TOML and values, and running programs."""
