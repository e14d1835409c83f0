"""Watching a certificate on new rows. The argument is in docs/theory/monitor.md.

``arrivals`` and ``files`` read labelled rows, ``scoring`` makes losses of them, and ``counting``
takes those into a ``State``: the ``bets`` against the certificate, a ``history``, and the marks of
``repeats``. A ``Status`` is what can be said of a state, and ``verdict`` says it.
"""
