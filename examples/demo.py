"""A set, a regression and a stream, on data that ships with statsmodels and scikit-learn. Saves demo.png."""

import matplotlib
import pandas as pd
from matplotlib import pyplot as plt
from sklearn.datasets import load_breast_cancer
from statsmodels.datasets import engel

import confsets as cs

matplotlib.use("Agg")

households = engel.load_pandas().data.set_axis(["income", "food"], axis=1)
new = pd.DataFrame({"income": [800, 1500, 1500], "food": [550, 950, 450]})

print("How ordinary are three new households among Engel's?")
print(new.join(cs.conformal_pvalues(households, new)), end="\n\n")

region = cs.prediction_set(households, alpha=[0.1, 0.5])
print(region, end="\n\n")

intervals = cs.prediction_intervals(households[["income"]], households["food"])
print(intervals, intervals.predict({"income": [500, 2000]}), sep="\n", end="\n\n")

# The file is in order of collection, so shuffle it: the guarantee is for exchangeable rows.
tumours = load_breast_cancer(as_frame=True).frame.sample(frac=1, random_state=0)
diagnosis = tumours.pop("target").map({0: "malignant", 1: "benign"})
stream = cs.conjugate_predict_stream(tumours, diagnosis, alpha=0.03)
print(stream, stream.steps.tail().to_string(), sep="\n", end="\n\n")

figure = plt.figure(figsize=(11, 4.8), layout="constrained")
left, right = figure.subfigures(1, 2)
left.suptitle("The default set for Engel's 235 households")
region.plot(ax=left.subplots(), new=new)
right.suptitle("Wisconsin tumours, classified as a stream")
stream.plot(ax=right.subplots(2, sharex=True))
figure.savefig("demo.png", dpi=130)
print("Saved demo.png")
