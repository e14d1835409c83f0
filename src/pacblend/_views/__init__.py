"""A `Verdict`, and how it is shown as text or as a page. Nothing here knows what was fitted."""
