"""The three core functions on data that ships with scikit-learn. Saves demo.png."""

import matplotlib
from matplotlib import pyplot as plt
from sklearn.datasets import load_breast_cancer, load_iris

import confsets as cs

matplotlib.use("Agg")

petals = load_iris(as_frame=True).data[["petal length (cm)", "petal width (cm)"]]
flowers = petals.iloc[[0, 60, 120]].reset_index(drop=True) + 0.05
flowers.loc[3] = [2.8, 2.0]

print("How ordinary are four new flowers among Fisher's irises?")
print(flowers.join(cs.conformal_pvalues(petals, flowers)), end="\n\n")

region = cs.kde_prediction_set(petals, alpha=0.1)
print(region, region.summary, sep="\n", end="\n\n")

# The file is in order of collection, so shuffle it: the guarantee is for exchangeable rows.
tumours = load_breast_cancer(as_frame=True).frame.sample(frac=1, random_state=0)
diagnosis = tumours.pop("target").map({0: "malignant", 1: "benign"})
stream = cs.conjugate_predict_stream(tumours, diagnosis, alpha=0.03)
print(stream, stream.steps.tail().to_string(), sep="\n", end="\n\n")

figure = plt.figure(figsize=(11, 4.8), layout="constrained")
left, right = figure.subfigures(1, 2)
left.suptitle("A 90% prediction region for iris petals")
region.plot(ax=left.subplots(), new=flowers)
right.suptitle("Wisconsin tumours, classified as a stream")
stream.plot(ax=right.subplots(2, sharex=True))
figure.savefig("demo.png", dpi=130)
print("Saved demo.png")
