"""Hands a job to a worker process, within limits on time and memory."""
