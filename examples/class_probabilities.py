"""Blend five classifiers' probabilities, and ask whether the blend beats the one in use."""

from pathlib import Path

import pandas as pd

from pacblend import BlendClassifier, certify

table = pd.read_csv(Path(__file__).with_name("diamond_cuts.csv"), index_col="id")
probabilities, labels = table.drop(columns="cut"), table["cut"]  # columns are "model:class"

blend = BlendClassifier().fit(probabilities[:1000], labels[:1000], baseline="knn")
for name, weight in zip(blend.model_names_, blend.weights_, strict=True):
    print(f"{name:<12} {weight:.2f}")
print(blend.certificate_)
print(blend.gain_)

# The error rate is not convex, so its certificate needs rows that did not choose the weights.
print("Predicted:", *blend.predict(probabilities[1000:1005]))
print(certify(probabilities[1000:], labels[1000:], blend, fresh=True).error_certificate)
