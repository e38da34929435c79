"""Slow, obvious versions of the search and the samplers, written from their definitions.

Labels are 0, 1, ... and every strategy is the default. Under-samplers return row numbers.
"""

import math

import numpy as np
from numpy.random import RandomState
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.cluster import KMeans, MiniBatchKMeans
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC


def squares(A, B):
    A, B = np.asarray(A, np.float64), np.asfortranarray(B, np.float64)
    total = np.zeros((len(A), len(B)))
    step = 1 + 15_000 // (1 + len(B))  # rows whose sums stay in the cache
    for start in range(0, len(A), step):
        rows = slice(start, start + step)
        for column in range(A.shape[1]):
            total[rows] += (A[rows, column, None] - B[:, column]) ** 2
    return total


def sparse_squares(A, B):
    gaps = (B - A[np.full(B.shape[0], row)] for row in range(A.shape[0]))
    return np.array([np.bincount(gap.tocoo().row, gap.data**2, B.shape[0]) for gap in gaps])


def ranked(table, k, own=None):
    """Columns of each row's k least entries, lowest column first among equals, but never `own`."""
    if k < table.shape[1]:  # the rest sort sooner if they are all equal
        table = np.where(table <= np.partition(table, k)[:, [k]], table, np.inf)
    order = np.argsort(table, axis=1, kind="stable")
    if own is not None:
        order = order[order != np.asarray(own)[:, None]].reshape(len(order), -1)
    return order[:, :k]


def neighbors(X, k, rows=None, among=None):
    among = np.arange(len(X)) if among is None else among
    rows = among if rows is None else rows
    return among[ranked(squares(X[rows], X[among]), k, np.searchsorted(among, rows))]


class Neighbors(BaseEstimator):
    """For imbalanced-learn, whose own search leaves the order of ties to chance."""

    def __init__(self, n_neighbors=5, n_jobs=None, metric="euclidean"):
        self.n_neighbors, self.n_jobs, self.metric = n_neighbors, n_jobs, metric

    def fit(self, X, y=None):
        self.rows_ = X
        return self

    def kneighbors(self, X, n_neighbors=None, return_distance=True):
        if self.metric == "precomputed":
            table = X**2
        elif sparse.issparse(X) and X.shape[1] > 1000:
            table = sparse_squares(X, self.rows_)
        else:
            table = squares(_dense(X), _dense(self.rows_))
        found = ranked(table, n_neighbors or self.n_neighbors)
        return (np.sqrt(np.take_along_axis(table, found, 1)), found) if return_distance else found

    def kneighbors_graph(self, X=None):
        raise NotImplementedError("imbalanced-learn only checks that this exists")


def _dense(X):
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


def mode(votes):
    return np.array([np.bincount(row).argmax() for row in votes], int)


def _grown(X, y, make):
    """`make(label, members, count)` gives the new rows of each class but the largest."""
    sizes = np.bincount(y)
    made = {
        label: make(label, np.flatnonzero(y == label), sizes.max() - size)
        for label, size in enumerate(sizes)
        if size < sizes.max()
    }
    labels = [np.full(len(rows), label) for label, rows in made.items()]
    return np.vstack([X, *made.values()]).astype(X.dtype), np.concatenate([y, *labels])


def _draw(bases, lists, count, seed):
    generator = RandomState(seed)
    row, slot = np.divmod(generator.randint(lists.size, size=count), lists.shape[1])
    return bases[row], lists[row, slot], generator.uniform(size=count)[:, None]


def _between(X, bases, pool, k, count, seed, scale=1.0):
    base, partner, step = _draw(bases, neighbors(X, k, bases, pool), count, seed)
    return X[base] + scale * step * (X[partner] - X[base])


def _outsiders(X, y, rows, k):
    return (y[neighbors(X, k, rows)] != y[rows, None]).sum(axis=1)


def random_over(X, y, seed):
    generator = RandomState(seed)
    return _grown(X, y, lambda _, C, count: X[C[generator.randint(len(C), size=count)]])


def smote(X, y, seed, k=5):
    return _grown(X, y, lambda _, C, count: _between(X, C, C, k, count, seed))


def adasyn(X, y, seed, k=5):
    generator = RandomState(seed)

    def make(_, C, count):
        ratios = _outsiders(X, y, C, k) / k
        rows = np.repeat(np.arange(len(C)), np.rint(ratios / ratios.sum() * count).astype(int))
        partner = neighbors(X, k, C, C)[rows, generator.randint(k, size=len(rows))]
        return X[C[rows]] + generator.uniform(size=(len(rows), 1)) * (X[partner] - X[C[rows]])

    return _grown(X, y, make)


def borderline(X, y, seed, kind, k=5, m=10):
    def make(label, C, count):
        outsiders = _outsiders(X, y, C, m)
        danger = C[(outsiders >= m / 2) & (outsiders < m)]
        if kind == 1:
            return _between(X, danger, C, k, count, seed)
        base, partner, step = _draw(danger, neighbors(X, k, danger), count, seed)
        gaps, other = X[partner] - X[base], y[partner] != label
        gaps[other] *= RandomState(seed).uniform(size=(other.sum(), 1)) / 2
        return X[base] + step * gaps

    return _grown(X, y, make)


def svm_smote(X, y, seed, k=5, m=10):
    generator, support = RandomState(seed), SVC().fit(X, y).support_

    def make(label, C, count):
        rows = support[y[support] == label]
        outsiders = _outsiders(X, y, rows, m)
        danger, safe = rows[(outsiders >= m / 2) & (outsiders < m)], rows[outsiders < m / 2]
        inward = int(generator.beta(10, 10) * (count + 1))
        inner = _between(X, danger, C, k, inward, seed)
        return np.vstack([inner, _between(X, safe, C, k, count - inward, seed, -0.5)])

    return _grown(X, y, make)


def kmeans_smote(X, y, seed, threshold, k=2):
    clusters = MiniBatchKMeans(random_state=seed).fit_predict(X)

    def make(label, C, count):
        groups = [
            C[clusters[C] == cluster]
            for cluster in np.unique(clusters)
            if (share := np.mean(y[clusters == cluster] == label)) >= threshold
            and share * np.sum(clusters == cluster) >= k + 1
        ]
        weights = []
        for group in groups:
            p = len(group)
            mean = np.sqrt(squares(X[group], X[group])).sum() / (p * p - p)
            weights.append(mean ** (0.16 * math.log(p, 1.6) ** 1.8) / p)
        shares = [math.ceil(count * (weight / sum(weights))) for weight in weights]
        return np.vstack(
            [_between(X, g, g, k, n, seed) for g, n in zip(groups, shares, strict=True)]
        )

    return _grown(X, y, make)


def smotenc(X, y, seed, categories, k=5):
    numbers = np.delete(X, categories, axis=1).astype(np.float64)

    def make(_, C, count):
        table = squares(numbers[C], numbers[C])
        penalty = np.median((numbers[C] - numbers[C[0]]).std(axis=0)) ** 2
        for column in categories:
            table += penalty * (X[C, column, None] != X[C, column])
        lists = C[ranked(table, k, np.arange(len(C)))]
        base, partner, step = _draw(C, lists, count, seed)
        made, generator = X[base] + step * (X[partner] - X[base]), RandomState(seed)
        for column in categories:
            pairs = []
            for row, voters in enumerate(lists[np.searchsorted(C, base)]):
                levels, votes = np.unique(X[voters, column], return_counts=True)
                pairs += [(row, level) for level in levels[votes == votes.max()]]
            for place in generator.permutation(len(pairs))[::-1]:
                made[pairs[place][0], column] = pairs[place][1]
        return made

    return _grown(X, y, make)


def smoten(X, y, seed, k=5):
    def make(_, C, count):
        table = np.zeros((len(C), len(C)))
        for values in X.T:
            tallies = np.array([np.bincount(y[values == v], minlength=y.max() + 1) for v in values])
            gaps = np.zeros_like(table)
            for shares in (tallies / tallies.sum(axis=1, keepdims=True))[C].T:
                gaps += abs(shares[:, None] - shares)
            table += gaps**2
        voters = C[ranked(table, k + 1)[RandomState(seed).randint(len(C), size=count)]]
        return np.column_stack([mode(values[voters].astype(int)) for values in X.T])

    return _grown(X, y, make)


def _shrunk(y, select, spared=None):
    """Class by class, `select(members)` of all but the smallest."""
    sizes = np.bincount(y)
    spared = np.where(sizes > 0, sizes, len(y)).argmin() if spared is None else spared
    classes = {label: np.flatnonzero(y == label) for label in np.unique(y)}
    return np.concatenate([C if label == spared else select(C) for label, C in classes.items()])


def _minority(y):
    return np.flatnonzero(y == np.bincount(y).argmin())


def random_under(X, y, seed):
    generator = RandomState(seed)
    return _shrunk(y, lambda C: C[generator.permutation(len(C))[: len(_minority(y))]])


def tomek(X, y, spared=None):
    nearest = neighbors(X, 1)[:, 0]
    linked = (nearest[nearest] == np.arange(len(y))) & (y[nearest] != y)
    return np.flatnonzero(~linked | (y == (np.bincount(y).argmin() if spared is None else spared)))


def enn(X, y, k=3, kind="all", spared=None):
    votes = y[neighbors(X, k)]
    fits = (votes == y[:, None]).all(axis=1) if kind == "all" else mode(votes) == y
    return _shrunk(y, lambda C: C[fits[C]], spared)


def enn_passes(X, y, sizes, kind, converge, size_stop=True):
    kept, rare = np.arange(len(y)), np.bincount(y).argmin()
    for k in sizes:
        before, kept = len(kept), kept[enn(X[kept], y[kept], k, kind)]
        counts = np.bincount(y[kept], minlength=y.max() + 1)
        small = size_stop and (np.delete(counts, rare) < len(_minority(y))).any()
        if small or not counts.all() or (converge and len(kept) == before):
            break
    return kept


def near_miss(X, y, version, k=3):
    L = _minority(y)

    def select(C):
        C = np.unique(C[ranked(squares(X[L], X[C]), 3)]) if version == 3 else C
        distances = np.sort(np.sqrt(squares(X[C], X[L])), axis=1)
        scores = (distances[:, -k:] if version == 2 else distances[:, :k]).sum(axis=1)
        return C[np.argsort(-scores if version == 3 else scores, kind="stable")[: len(L)]]

    return _shrunk(y, select)


def _wrong(X, y, store, rows, k):
    return mode(y[np.asarray(store)[ranked(squares(X[rows], X[store]), k)]]) != y[rows]


def condensed(X, y, seed, k=1, n_seeds=1, spared=None):
    """Hart's rule: pass over the rows, storing each that the store gets wrong, until none is."""
    generator, store = RandomState(seed), {}
    spared = [y[_minority(y)[0]]] if spared is None else spared
    for label in np.unique(y):
        C = np.flatnonzero(y == label)
        store[label] = list(C if label in spared else C[generator.randint(len(C), size=n_seeds)])

    def is_wrong(row):
        """Other classes vote as one, under their smallest label, and win ties in distance."""
        others = [each for label in store if label != y[row] for each in store[label]]
        votes = np.repeat([y[others].min(), y[row]], [len(others), len(store[y[row]])])
        return mode(votes[ranked(squares(X[[row]], X[others + store[y[row]]]), k)])[0] != y[row]

    size = 0
    while size < (size := sum(map(len, store.values()))):
        for row in np.argsort(y, kind="stable"):
            if row not in store[y[row]] and is_wrong(row):
                store[y[row]].append(row)
    return np.concatenate(list(store.values()))


def one_sided(X, y, seed, k=1, n_seeds=1):
    generator, L = RandomState(seed), _minority(y)

    def select(C):
        seeds = C[generator.randint(len(C), size=n_seeds)]
        rest = np.setdiff1d(C, seeds)
        return np.r_[seeds, rest[_wrong(X, y, np.r_[L, seeds], rest, k)]]

    kept = _shrunk(y, select)
    return kept[tomek(X[kept], y[kept], spared=y[L[0]])]


def cleaning_rule(X, y, k=3):
    L = _minority(y)
    lists = neighbors(X, k, L)
    blamed = lists[mode(y[np.c_[L, lists[:, :-1]]]) != y[L]].ravel()
    return np.setdiff1d(enn(X, y, k, "mode"), blamed[y[blamed] != y[L[0]]])


def hardness(X, y, seed, estimator):
    generator, sureness = RandomState(seed), np.empty(len(y))
    estimator = clone(estimator).set_params(random_state=generator.randint(2**31 - 1))
    for train, test in StratifiedKFold(shuffle=True, random_state=generator).split(X, y):
        predicted = clone(estimator).fit(X[train], y[train]).predict_proba(X[test])
        sureness[test] = predicted[np.arange(len(test)), y[test]]

    def select(C):
        return C[sureness[C] >= np.percentile(sureness[C], (1 - len(_minority(y)) / len(C)) * 100)]

    return _shrunk(y, select)


def hard_centroids(X, y, seed):
    def select(C):
        centres = KMeans(len(_minority(y)), random_state=seed).fit(X[C]).cluster_centers_
        return C[ranked(squares(centres, X[C]), 1)[:, 0]]

    return _shrunk(y, select)


def combined(X, y, seed, clean):
    X, y = smote(X, y, seed)
    kept = clean(X, y, spared=-1)
    return X[kept], y[kept]


def self_paced(X, y, learner, seed, members, n_bins=5):
    """The rows of each member. Every turn asks all earlier members afresh."""
    generator, fewest, models, samples = RandomState(seed), np.bincount(y).min(), [], []
    for turn in range(members):
        rows = []
        for label in np.unique(y):
            own = np.flatnonzero(y == label)
            wrong = [1 - model.predict_proba(X[own])[:, label] for model in models]
            hardness = sum(wrong) / turn if turn else np.zeros(len(own))
            if len(own) == fewest:
                rows += list(own)
            elif np.ptp(hardness) == 0:
                rows += list(generator.choice(own, fewest))
            else:
                place = (hardness - hardness.min()) / np.ptp(hardness) * n_bins
                bins = [np.minimum(place // 1, n_bins - 1) == b for b in range(n_bins)]
                bins = [inside for inside in bins if inside.any()]
                alpha = math.tan(math.pi * turn / (2 * (members - 1)))
                weights = [1 / (hardness[inside].mean() + alpha) for inside in bins]
                quotas = [int(fewest * (weight / sum(weights))) for weight in weights]
                for b in sorted(range(len(bins)), key=lambda b: -bins[b].sum()):
                    quotas[b] += sum(quotas) < fewest
                for inside, quota in zip(bins, quotas, strict=True):
                    rows += list(generator.choice(own[inside], quota))
        models.append(clone(learner).fit(X[rows], y[rows]))
        samples.append(rows)
    return samples, models


def negative(y, rate, scores, seed):
    """The rows kept, and each row's chance were it of class 0."""
    chances = np.full(len(y), float(rate))
    if scores is not None and rate < 1:
        smoothed, low, high = scores + scores[y == 0].mean() / 4, 0, 1e9
        for _ in range(100):
            chances = np.minimum((low + high) / 2 * smoothed, 1)
            is_short = chances[y == 0].mean() < rate
            low, high = ((low + high) / 2, high) if is_short else (low, (low + high) / 2)
    return np.flatnonzero((y == 1) | (RandomState(seed).rand(len(y)) < chances)), chances


def logistic(X, y, weights=1, offset=0):
    """The intercept and the coefficients, by Newton's method."""
    X = np.column_stack([np.ones(len(X)), X])
    found = np.zeros(X.shape[1])
    found[0] = math.log(np.sum(weights * y) / np.sum(weights * (1 - y))) - np.mean(offset)
    for _ in range(20):
        p = 1 / (1 + np.exp(-X @ found - offset))
        found += np.linalg.solve(X.T * (weights * p * (1 - p)) @ X, X.T @ (weights * (y - p)))
    return found


def imbalance_ratios(Y):
    return np.array([Y.sum(axis=0).max() / n if n else np.nan for n in Y.sum(axis=0)])


def rare_labels(Y):
    ratios = imbalance_ratios(Y)
    return [label for label, ratio in enumerate(ratios) if ratio > np.nanmean(ratios)]


def scumble(Y):
    held = [imbalance_ratios(Y)[row == 1] for row in Y]
    return np.array([1 - r.prod() ** (1 / len(r)) / r.mean() if len(r) else 0 for r in held])


def ml_ros(Y, budget, seed):
    """The rows of the output."""
    generator, rows = RandomState(seed), list(range(len(Y)))
    largest, mean = Y.sum(axis=0).max(), np.nanmean(imbalance_ratios(Y))
    for label in rare_labels(Y) * budget:
        if len(rows) < len(Y) + budget and largest / Y[rows, label].sum() > mean:
            holders = np.flatnonzero(Y[:, label])
            rows.append(holders[int(generator.rand() * len(holders))])
    return rows


def mlsmote(X, Y, k, seed):
    generator, rows, labels = RandomState(seed), list(X), list(Y)
    for label in rare_labels(Y):
        seeds = np.flatnonzero(Y[:, label])
        lists = neighbors(X, k, among=seeds) if len(seeds) > 1 else [seeds]
        picks = generator.randint(len(lists[0]), size=len(seeds))
        for row, near, pick in zip(seeds, lists, picks, strict=True):
            rows.append(X[row] + generator.rand() * (X[near[pick]] - X[row]))
            labels.append(Y[row] + Y[near].sum(axis=0) > (len(near) + 1) / 2)
    return np.array(rows), np.array(labels)


def relevance(y, extremes="both"):
    """Of each value."""
    ordered, depth = sorted(y), (len(y) + 3) // 2 / 2
    lower, upper = (
        (run[math.floor(depth) - 1] + run[math.ceil(depth) - 1]) / 2
        for run in (ordered, ordered[::-1])
    )
    inside = [v for v in y if lower - 1.5 * (upper - lower) <= v <= upper + 1.5 * (upper - lower)]
    median, heights = np.median(y), []
    for value in y:
        end, other = (max, "low") if value > median else (min, "high")
        counts = extremes != other and end(inside) != end(y)
        t = min((value - median) / (end(inside) - median), 1) if counts else 0
        heights.append(3 * t**2 - 2 * t**3)
    return np.array(heights)


def smogn(X, y, seed, k=5, perturbation=0.01):
    """With a perturbation of None, SMOTER."""
    generator, order = RandomState(seed), np.argsort(y)
    bins = np.split(order, np.flatnonzero(np.diff(relevance(y)[order] >= 0.5)) + 1)
    size, kept, new, table = round(len(y) / len(bins)), [], [], np.column_stack([X, y])
    for rows in map(np.sort, bins):
        kept += list(generator.permutation(rows)[:size]) if len(rows) >= size else list(rows)
        if len(rows) >= size:
            continue
        times, rest = divmod(size - len(rows), len(rows))
        seeds = sorted([*rows] * times + [*generator.permutation(rows)[:rest]])
        between, noisy, extent = [], [], np.sqrt(np.mean(np.ptp(X[rows], axis=0) ** 2))
        for row, pick in zip(seeds, generator.randint(k, size=len(seeds)), strict=True):
            other = neighbors(X, k, np.array([row]), rows)[0, pick]
            safe = np.median(np.linalg.norm(X[rows] - X[row], axis=1)) / 2
            if perturbation is None or np.linalg.norm(X[other] - X[row]) < safe:
                between.append((row, other))
            else:
                noisy.append((row, min(safe / extent, perturbation)))
        new += [table[a] + generator.rand() * (table[b] - table[a]) for a, b in between]
        normals = np.c_[generator.randn(len(noisy), X.shape[1]), generator.randn(len(noisy))]
        for (row, share), normal in zip(noisy, normals, strict=True):
            new.append(table[row] + normal * share * table[rows].std(axis=0))
    made = np.array([*table[sorted(kept)], *new])
    return made[:, :-1], made[:, -1]
