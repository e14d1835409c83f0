"""Watching a blend on new rows. The argument is in docs/theory/monitor.md.

``arrivals`` and ``files`` read a batch, ``keys`` says what identifies its rows, and ``counted``
finds those that are new. ``scoring`` makes losses of them, and ``counting`` takes those into a
``State``, whose ``course`` holds the ``bets`` of each alarm and a ``history``. A ``Status`` is
what can be said of a state, and ``verdict`` says it.
"""
