"""What runs inside a worker: the pipeline, with taps and caches."""
