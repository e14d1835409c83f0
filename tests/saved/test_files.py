import json
from pathlib import Path

import numpy as np
import pytest
from core_support import class_table, table

from pacblend import BlendClassifier, BlendRegressor, InputError, load, rules
from pacblend._atomic import atomic_write
from pacblend._result.document import from_document

RELEASED = Path(__file__).parent


def blends():
    predictions, y = table()
    probabilities, codes = class_table()
    labels = np.array(["a", "b", "c"])[codes]
    yield BlendRegressor(y_range=(0, 1)).fit(predictions, y, baseline=0), predictions
    yield BlendRegressor("signed", absent="mean").fit(predictions, y), predictions
    yield (
        BlendRegressor("indirect-mixture", y_range=(0, 1)).fit(predictions[:50], y[:50]),
        predictions,
    )
    yield BlendRegressor(rules.Gibbs(prior=[5, 4, 3, 2, 1])).fit(predictions, y), predictions
    yield BlendRegressor(loss="pinball", quantile=0.9).fit(predictions, y), predictions
    yield BlendClassifier(loss="log", holdout=0.3).fit(probabilities, labels), probabilities
    votes = probabilities.argmax(axis=2)
    yield BlendClassifier(loss="vote").fit(votes, codes), votes


@pytest.mark.filterwarnings("ignore::pacblend.PacblendWarning")
def test_a_saved_blend_opens_whole(tmp_path):
    for blend, cells in blends():
        blend.save(tmp_path / "blend.json")
        loaded = load(tmp_path / "blend.json")
        np.testing.assert_array_equal(loaded.predict(cells), blend.predict(cells))
        assert loaded.get_params() == blend.get_params()
        for name in ("certificate_", "gain_", "theorem_", "estimate_", "improvement_", "notes_"):
            assert getattr(loaded, name) == getattr(blend, name)
        assert loaded.cv_predictions_ is None
        assert loaded._verdict() == blend._verdict()


@pytest.mark.parametrize(
    "path", sorted(RELEASED.glob("format-*/*.blend.json")), ids=lambda p: p.name
)
def test_files_of_released_formats_still_open(path):
    """These files are never regenerated: a change of format adds a folder and a migration."""
    expected = json.loads(path.with_name(path.name.replace(".blend", ".expected")).read_text())
    loaded = load(path)
    assert loaded.predict(np.array(expected["input"])).tolist() == pytest.approx(expected["output"])
    if "probabilities" in expected:
        found = loaded.predict_proba(np.array(expected["input"]))
        np.testing.assert_allclose(found, expected["probabilities"])
    certificate = getattr(loaded, "certificate_", None)
    assert (certificate and certificate.upper) == expected["upper"]
    if "intervals" in expected:
        found = loaded.predict_interval(np.array(expected["input"]))
        np.testing.assert_allclose(found, expected["intervals"])
    if "share" in expected:
        assert loaded.improvement_.share == expected["share"]


@pytest.mark.parametrize("name", ["progressive", "log-holdout", "signed", "vote"])
def test_format_1_migrates_and_claims_nothing_new(name, tmp_path):
    old = load(RELEASED / "format-1" / f"{name}.blend.json")
    old.save(tmp_path / "blend.json")
    assert json.loads((tmp_path / "blend.json").read_text())["format"] == 3
    new = load(tmp_path / "blend.json")
    assert (new.improvement_, new.cv_predictions_) == (None, None)
    assert new._verdict() == old._verdict()
    assert "Ship" not in new._verdict().headline
    if isinstance(new, BlendRegressor):
        with pytest.raises(InputError, match="saved by an earlier pacblend"):
            new.predict_interval(np.zeros((1, new.n_features_in_)))


def test_a_released_estimate_after_choosing_models_is_called_optimistic():
    saved = json.loads((RELEASED / "format-1" / "progressive.blend.json").read_text())
    del saved["sha256"]
    assert from_document(saved).estimate_basis == "progressive"
    saved["parameters"]["max_models"] = 2
    assert from_document(saved).estimate_basis == "same-rows"


def test_what_is_saved_is_what_was_fitted(tmp_path):
    predictions, y = table(noise=0.5)
    blend = BlendRegressor(y_range=(0, 1), random_state=None).fit(predictions, y)
    before = blend.predict(predictions)
    blend.set_params(y_range=None).save(tmp_path / "blend.json")
    loaded = load(tmp_path / "blend.json")
    np.testing.assert_array_equal(loaded.predict(predictions), before)
    assert loaded.fit(predictions, y).certificate_ == blend.certificate_


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:200], "damaged"),
        (lambda text: "[]", "not a saved blend"),
        (lambda text: text.replace('"format": 3', '"format": 4'), "newer pacblend"),
        (lambda text: text.replace('"delta": 0.05', '"delta": 0.01'), "changed since"),
    ],
)
def test_damaged_files_are_refused(tmp_path, damage, message):
    path = tmp_path / "blend.json"
    BlendRegressor().fit(*table()).save(path)
    path.write_text(damage(path.read_text()))
    with pytest.raises(InputError, match=message):
        load(path)


def test_a_failed_write_leaves_the_old_file_whole(tmp_path):
    path = tmp_path / "blend.json"
    path.write_text("old")

    def interrupted():
        with atomic_write(path) as file:
            file.write(b"half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("blend.json", "old")]
