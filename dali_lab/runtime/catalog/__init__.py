"""What can be a node: its ports, its arguments and the types it gives."""
