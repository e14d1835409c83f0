"""From a `Dataset` and `Settings` to a `Result`, for the command and the estimators alike."""
