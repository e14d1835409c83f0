"""Time of compare on 10,000 × 5, warm, against RidgeCV(cv=5)."""

from functools import partial

from common import best_time, record, synthetic
from sklearn.linear_model import RidgeCV

from pacblend import compare

if __name__ == "__main__":
    predictions, y = synthetic(10_000, 5)
    ridge = best_time(partial(RidgeCV(cv=5).fit, predictions, y))
    seconds = best_time(partial(compare, predictions, y))
    on_request = {
        method: best_time(partial(compare, predictions, y, methods=[method]), repeats=1)
        for method in compare(predictions, y).refused
    }
    print(f"{seconds:.2f} s, {seconds / ridge:.1f} times RidgeCV; on request: {on_request}")
    results = {"seconds": seconds, "ridge_seconds": ridge, "ratio": seconds / ridge}
    record("compare_speed", results | {"on_request_seconds": on_request})
