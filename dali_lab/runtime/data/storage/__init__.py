"""Files, the cache folder, and the columns in which records are kept."""
