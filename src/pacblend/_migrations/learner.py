"""From format 2: what an online blend has learnt."""

from typing import Any

import numpy as np

# Where each of format 3's candidates was. The median takes the plain mean's past, and the weights
# fitted to a series take that of the series' polynomial weights.
_CANDIDATES = [0, 0, 1, 2, 3, 2, 4, 5, 6, 7, 8, 9]


def from_format_2(fields: dict[str, Any]) -> dict[str, Any]:
    for tracker in filter(None, (fields["points"], fields["bands"])):
        memory, rows, ledger = tracker["memory"], tracker["rows"], tracker["ledger"]
        models, series = len(tracker["models"]), len(tracker["roster"]["series"])
        memory["grams"] = np.concatenate([memory["grams"], 0 * memory["grams"][:1]])
        memory["shortlist"] = np.arange(models)
        memory["top"] = memory["top"][np.ix_(_CANDIDATES, _CANDIDATES)]
        memory["counts"] = np.append(memory["counts"], [0, (memory["scales"][:, 1] > 0).sum()])
        memory["standing"] = np.outer([memory["counts"][2], 0, 0], np.ones(models))
        memory["series_errors"] = np.zeros((series, 2, models))
        memory["series_counts"] = np.zeros((series, 7))

        kept = rows["kept"]  # no forecast was set aside, and no round is taken for a warm-up
        added = np.broadcast_to([0, -np.inf, np.inf, 1], (*kept.shape[:2], 4))
        rows["kept"] = np.concatenate([kept[:, :, _CANDIDATES], kept[:, :, 10:], added], axis=2)

        ledger["rows"], ledger["snapshots"] = ledger["totals"][:, 0].copy(), ledger.pop("trail")
        ledger["covered"] = np.stack([ledger["covered"]] * 2)
    return fields
