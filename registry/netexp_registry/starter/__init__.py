"""A first spec from a user's files: `samples` reads them, `roles` says which is which, and `draft` writes the TOML."""
