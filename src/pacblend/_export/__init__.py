"""A saved predictor as code that runs without pacblend.

``program`` writes the predictor once, as the formulas of ``_formula``. ``sql`` and ``python`` only
spell those, so they cannot disagree on what is computed.
"""
