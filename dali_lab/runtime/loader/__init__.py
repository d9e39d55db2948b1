"""The loader: epochs, ranks, prefetching, and the batches that trainers take."""
