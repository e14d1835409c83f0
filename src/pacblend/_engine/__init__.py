"""Passes over a table's batches, whose summaries merge across threads and workers."""
