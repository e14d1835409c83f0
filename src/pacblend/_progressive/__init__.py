"""The progressive blend: folds, mergeable summaries, stages and the certificate."""
