"""Finding, checking and describing data, on top of the runtime's readers."""
