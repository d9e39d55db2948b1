"""What lowering works with: samples, arguments, branches and pending geometry."""
