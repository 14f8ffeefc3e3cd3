"""The figures of Tables 1-5, quoted from Kocak, Erkip and Shasha, UAI 2016."""

import io

import pandas as pd

CELL = ["score", "data", "alpha"]
_QUANTITIES = [
    "conjugate_error",
    "classical_error",
    "conjugate_refusal",
    "classical_refusal",
    "base_error_refused",
    "base_error_decided",
]
_FIGURES = """
knn    breast_cancer 0.03  0.0284 0.0343 0.0570 0.6611  0.10 0.03
knn    breast_cancer 0.10  0.0329 0.1048 0.0110 0.4246  0.05 0.03
knn    breast_cancer 0.18  0.0335 0.1827 0.0098 0.2212  0.00 0.03
knn    haberman      0.03  0.0363 0.0330 0.9255 0.9510  0.26 0.54
knn    haberman      0.10  0.1007 0.0971 0.7258 0.8013  0.24 0.37
knn    haberman      0.18  0.1699 0.1683 0.4507 0.6775  0.23 0.31
knn    parkinsons    0.03  0.0313 0.0354 0.4359 0.8195  0.19 0.05
knn    parkinsons    0.10  0.0836 0.0979 0.1410 0.6108  0.21 0.10
knn    parkinsons    0.18  0.1000 0.1692 0.0728 0.4615  0.14 0.11
knn    musk1         0.03  0.0336 0.0368 0.6149 0.8828  0.23 0.09
knn    musk1         0.10  0.1057 0.1038 0.2603 0.6903  0.27 0.14
knn    musk1         0.18  0.1473 0.1815 0.0981 0.5221  0.29 0.16
knn    australian    0.03  0.0358 0.0371 0.7581 0.9112  0.16 0.15
knn    australian    0.10  0.1070 0.1133 0.2423 0.6878  0.22 0.14
knn    australian    0.18  0.1574 0.1917 0.0174 0.4467  0.11 0.16
forest breast_cancer 0.03  0.0271 0.0307 0.0271 0.0255  0.17 0.03
forest breast_cancer 0.10  0.0334 0.1034 0.0146 0.0102  0.01 0.03
forest breast_cancer 0.18  0.0334 0.1892 0.0143 0.0095  0.00 0.03
forest haberman      0.03  0.0366 0.0366 0.7461 0.7461  0.36 0.14
forest haberman      0.10  0.1000 0.1000 0.5020 0.5020  0.41 0.20
forest haberman      0.18  0.1788 0.1794 0.3010 0.3010  0.41 0.26
forest parkinsons    0.03  0.0313 0.0313 0.3503 0.3503  0.29 0.05
forest parkinsons    0.10  0.0944 0.0985 0.1323 0.1297  0.22 0.12
forest parkinsons    0.18  0.1246 0.1697 0.0805 0.0662  0.06 0.14
forest musk1         0.03  0.0372 0.0372 0.4779 0.4779  0.33 0.08
forest musk1         0.10  0.1092 0.1092 0.2088 0.2088  0.37 0.15
forest musk1         0.18  0.1571 0.1824 0.1084 0.0962  0.30 0.19
forest australian    0.03  0.0371 0.0371 0.3964 0.3962  0.26 0.06
forest australian    0.10  0.1035 0.1045 0.0936 0.0929  0.33 0.12
forest australian    0.18  0.1380 0.1832 0.0293 0.0148  0.08 0.14
"""


def paper_figures() -> pd.DataFrame:
    """A row for each score, data set and level."""
    return pd.read_csv(io.StringIO(_FIGURES), sep=r"\s+", names=CELL + _QUANTITIES, index_col=CELL)
