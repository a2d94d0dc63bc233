"""Regression by the textbook's formulas, with every dummy and every n-by-n matrix written out."""

import numpy as np


def make_table(seed=0, rows=180, clusters=9):
    """Uneven clusters, with factors that are nested in them, contain them and cross them."""
    rng = np.random.default_rng(seed)
    village = rng.permutation(np.r_[np.arange(clusters).repeat(3), rng.geometric(0.25, rows - 3 * clusters) % clusters])
    table = {
        "village": village,
        "street": village * 3 + rng.integers(3, size=rows),
        "clinic": village * 2 + rng.integers(2, size=rows),
        "district": village // 3,
        "year": rng.integers(4, size=rows),
        "job": rng.integers(35, size=rows),
        "treated": village % 2,
        "dose": rng.normal(size=rows) + rng.normal(size=clusters)[village],
        "age": rng.exponential(size=rows),
        "weight": rng.lognormal(size=rows),
        "row": np.arange(rows),
    }
    noise = rng.normal(size=clusters)[village] + rng.normal(size=rows) * (1 + table["age"])
    return table | {"y": 0.5 * table["dose"] + table["age"] + noise}


def design(table, columns, absorbed=()):
    """The named columns first, then an intercept and the dummies."""
    dummies = [table[name][:, None] == np.unique(table[name]) for name in absorbed]
    return np.column_stack([*(table[name] for name in columns), np.ones(len(table["y"])), *dummies])


def solver(x, weights):
    """The matrix that turns outcomes into coefficients."""
    root = np.sqrt(weights)
    return np.linalg.pinv(x * root[:, None], rtol=1e-11) * root


def cr2_scores(x, weights, clusters, contrasts):
    """For each contrast and cluster, the vector whose product with the outcomes is that cluster's CR2 score."""
    solve = solver(x, weights)
    annihilator = np.eye(len(x)) - x @ solve
    scores = []
    for cluster in np.unique(clusters):
        block = annihilator[clusters == cluster]
        values, vectors = np.linalg.eigh(block @ block.T)
        kept = values > 1e-10
        root = vectors[:, kept] / np.sqrt(values[kept]) @ vectors[:, kept].T
        scores.append(solve[contrasts][:, clusters == cluster] @ root @ block)
    return np.stack(scores, axis=1)


def hotelling(x, y, weights, clusters, contrasts):
    """Pustejovsky and Tipton's F statistic and its denominator degrees of freedom."""
    scores, count = cr2_scores(x, weights, clusters, contrasts), len(contrasts)
    values, covariance = solver(x, weights)[contrasts] @ y, (scores @ y) @ (scores @ y).T
    eigenvalues, vectors = np.linalg.eigh(np.einsum("sgi,tgi->st", scores, scores))
    standard = np.einsum("st,tgi->sgi", vectors / np.sqrt(eigenvalues) @ vectors.T, scores)
    omega = np.einsum("sgi,thi->stgh", standard, standard)
    eta = count * (count + 1) / (np.einsum("stgh,tsgh->", omega, omega) + np.einsum("ssgh,ttgh->", omega, omega))
    return (eta - count + 1) / (eta * count) * values @ np.linalg.solve(covariance, values), eta - count + 1


def without_each_cluster(x, y, weights, clusters):
    """The first coefficient, refitted without each cluster."""
    return np.array(
        [solver(x[clusters != g], weights[clusters != g])[0] @ y[clusters != g] for g in np.unique(clusters)]
    )
