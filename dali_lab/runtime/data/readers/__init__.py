"""What the readers of all formats share: checking records, and indexing them."""
