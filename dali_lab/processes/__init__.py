"""Worker processes, for work that could take the calling process down."""
