"""The progressive blend's stages: the buckets so far in, weights out."""
