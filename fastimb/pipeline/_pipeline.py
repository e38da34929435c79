from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from time import perf_counter
from typing import Any

from sklearn import pipeline as stock
from sklearn.base import clone
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, check_memory

from .._containers.indexing import count_rows
from .._docs import documented
from .._engine.parameters import FLAG
from .._sampler import weighs
from ..base import Xy
from ._parameters import (
    check_transform_input,
    is_validation_name,
    key_of_weights,
    per_row_slots,
    route,
    transform_inputs,
    weigh,
)
from ._steps import (
    FITS,
    Params,
    cross_validates,
    fit_last,
    fit_sampler,
    fit_transformer,
    holds_sampler,
    is_skipped,
    problem_with,
    refuse_folds_of_copies,
    repeats_rows,
    resamples,
    served,
    without_rows,
)

_PARAMETERS = """
transform_input : list of str, default=None
    Fit parameters to pass through the earlier transformers, and never a sampler: "X_val", or the
    "eval_set" of LightGBM and XGBoost, whose labels stay as they are. With None, such a set is
    refused if a transformer comes before its step. [] says that it is transformed already.
memory : str or joblib.Memory, default=None
    Where to cache the fitted transformers and samplers, and their output.
verbose : bool, default=False
    Print the time that each step takes to fit.
"""


def _skipping_samplers(name: str) -> Any:
    @available_if(lambda self: getattr(self._without_samplers(), name))
    @wraps(getattr(stock.Pipeline, name))
    def method(self: "Pipeline", *args: Any, **params: Any) -> Any:
        return getattr(self._without_samplers(), name)(*args, **params)

    return method


def _last_step_has(*methods: str, passthrough: bool = False) -> Callable[["Pipeline"], bool]:
    def check(self: "Pipeline") -> bool:
        last = self.steps[-1][1]
        return passthrough if is_skipped(last) else any(hasattr(last, name) for name in methods)

    return check


@documented(_PARAMETERS)
class Pipeline(stock.Pipeline):
    """A chain of transformers and samplers that ends in an estimator.

    Samplers act in `fit`, `fit_transform`, `fit_predict` and `fit_resample`, and are skipped by
    every other method, so test data is never resampled.

    A fit parameter with one entry per row follows its rows through each sampler before its step.
    A new row's `sample_weight` lies between those of its parents; for any other parameter, such
    as `groups`, it takes the entry of its base row. A sampler that cannot say where its rows come
    from, such as `FunctionSampler`, refuses these parameters.

    The weights of a `NegativeSampler` go to the model as `sample_weight`, times any that are given.

    A step that cross-validates, such as `GridSearchCV`, is refused after a sampler that adds or
    repeats rows: wrap the Pipeline in it instead. In a pickle, the samplers hold no training rows.

    Parameters
    ----------
    steps : list of (str, estimator)
        Names and steps, in order.
    {transform_input, memory, verbose}

    Notes
    -----
    A Pipeline with a sampler cannot be a step of another, since `fit_transform` returns resampled
    rows and `transform` does not. A centroid's `sample_weight` is the mean of its members'.

    In a pickle or a deep copy, samplers keep their parameters and attributes such as
    `sample_indices_`, but not `nn_k_`, `ohe_` or `TableSampler`'s `sampler_`. The copy predicts the
    same and can be fitted again. Other steps are stored as they are.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> from fastimb import SMOTE
    >>> from fastimb.pipeline import Pipeline
    >>> X, y = make_classification(200, weights=[0.8], flip_y=0, random_state=0)
    >>> model = Pipeline([("smote", SMOTE(random_state=0)), ("model", LogisticRegression())])
    >>> model.fit(X, y).predict(X).shape
    (200,)
    """

    predict = _skipping_samplers("predict")
    predict_proba = _skipping_samplers("predict_proba")
    predict_log_proba = _skipping_samplers("predict_log_proba")
    decision_function = _skipping_samplers("decision_function")
    score = _skipping_samplers("score")
    score_samples = _skipping_samplers("score_samples")
    transform = _skipping_samplers("transform")
    inverse_transform = _skipping_samplers("inverse_transform")
    get_feature_names_out = _skipping_samplers("get_feature_names_out")

    def fit(self, X: Any, y: Any = None, **params: Any) -> "Pipeline":
        """Fit each step on what the steps before it make of X and y."""
        self._fit_by("fit", X, y, params)
        return self

    @available_if(_last_step_has("transform", "fit_transform", passthrough=True))
    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Fit, and return the transformed rows. Unlike those of `transform`, they are resampled."""
        return self._fit_by("fit_transform", X, y, params)

    @available_if(_last_step_has("fit_predict"))
    def fit_predict(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Fit, and return the last step's predictions for the resampled rows."""
        return self._fit_by("fit_predict", X, y, params)

    @available_if(_last_step_has("fit_resample", passthrough=True))
    def fit_resample(self, X: Any, y: Any = None, **params: Any) -> Xy:
        """Fit, and return the transformed and resampled X and y."""
        return self._fit_all("fit_resample", X, y, params)[0]

    def for_serving(self) -> stock.Pipeline:
        """A copy of the fitted steps as scikit-learn's own `Pipeline`, without the samplers.

        It predicts the same, loads where fastimb is not installed, and converts with skl2onnx if
        its steps do. Any step that needs fastimb is an error.

        Examples
        --------
        >>> from sklearn.naive_bayes import GaussianNB
        >>> from fastimb import RandomOverSampler
        >>> from fastimb.pipeline import make_pipeline
        >>> model = make_pipeline(RandomOverSampler(), GaussianNB())
        >>> model.fit([[0], [1], [2], [8], [9]], [0, 0, 0, 1, 1]).for_serving()
        Pipeline(steps=[('gaussiannb', GaussianNB())])
        """
        kept = [pair for pair in self._without_samplers().steps if not is_skipped(pair[1])]
        if not kept:
            raise ValueError("This pipeline only resamples, so there is nothing to serve.")
        check_is_fitted(stock.Pipeline(kept))
        return stock.Pipeline([(name, served(name, step)) for name, step in kept])

    def set_output(self, *, transform: str | None = None) -> "Pipeline":
        """Choose the container that transformers return. Samplers return what they are given."""
        self._without_samplers().set_output(transform=transform)
        return self

    def get_metadata_routing(self) -> MetadataRouter:
        """Return scikit-learn's routes, and one to each sampler for what it requests."""
        router = self._without_samplers().get_metadata_routing()
        mapping = MethodMapping()
        for caller in FITS:
            mapping.add(caller=caller, callee="fit")
        samplers = {name: step for name, step in self.steps if resamples(step)}
        return router.add(method_mapping=mapping, **samplers)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if not self._has_samplers():
            return state
        return state | {"steps": [(name, without_rows(step)) for name, step in self.steps]}

    def _has_samplers(self) -> bool:
        return isinstance(self.steps, list | tuple) and holds_sampler(self)

    def _fit_by(self, method: str, X: Any, y: Any, params: Params) -> Any:
        """Use scikit-learn's method where it will do. It lets validation sets skip transformers."""
        if self._has_samplers() or self.transform_input or any(map(is_validation_name, params)):
            return self._fit_all(method, X, y, params)[0]
        return getattr(super(), method)(X, y, **params)

    def _without_samplers(self) -> stock.Pipeline:
        return stock.Pipeline(
            [(name, "passthrough" if resamples(step) else step) for name, step in self.steps]
        )

    def _fit_all(self, method: str, X: Any, y: Any, params: Params) -> tuple[Any, Any]:
        """What the last step's `method` returns, and the labels that this step was given."""
        self._check_steps()
        self.steps: list[tuple[str, Any]] = list(self.steps)
        keywords = route(self, method, params)
        check_transform_input(self, keywords)
        weight_key = key_of_weights(self)
        memory = check_memory(self.memory)
        # As in scikit-learn, the steps given are fitted in place unless there is a cache.
        copy = clone if getattr(memory, "location", True) is not None else lambda step: step
        for index, (name, step) in enumerate(self.steps[:-1]):
            own = keywords[index]
            later = keywords[index + 1 :]
            with self._timed(index):
                if resamples(step):
                    slots = per_row_slots(self, later, X, name, step)
                    per_row = [(key, holder[key]) for holder, key in slots]
                    tuners = [pair for pair in self.steps[index:] if cross_validates(pair[1])]
                    size = count_rows(X) if tuners else 0
                    step, X, y, followed = memory.cache(fit_sampler)(copy(step), X, y, own, per_row)
                    if tuners and (repeats_rows(step) or count_rows(X) > size):
                        refuse_folds_of_copies(step, *tuners[0])
                    for (holder, key), values in zip(slots, followed, strict=True):
                        holder[key] = values
                    if weight_key and weighs(step):
                        weigh(keywords[-1].fit, weight_key, step.sample_weight_)
                elif not is_skipped(step):
                    step, X = memory.cache(fit_transformer)(copy(step), X, y, own)
                    transform_inputs(self, later, name, step.transform)
            self.steps[index] = (name, step)
        with self._timed(len(self.steps) - 1):
            return fit_last(self.steps[-1][1], method, X, y, keywords[-1]), y

    def _check_steps(self) -> None:
        # Fitting steps that do nothing has scikit-learn check the names and the parameters.
        stock.Pipeline(
            [(name, "passthrough") for name, _ in self.steps],
            memory=self.memory,
            transform_input=None
            if isinstance(self.transform_input, list)
            else self.transform_input,
            verbose=False if FLAG.accepts(self.verbose) else self.verbose,
        ).fit(None)
        for position, (name, step) in enumerate(self.steps, 1):
            if problem := problem_with(step, is_last=position == len(self.steps)):
                raise TypeError(f"Step {name!r} ({type(step).__name__}) {problem}.")

    @contextmanager
    def _timed(self, index: int) -> Iterator[None]:
        start = perf_counter()
        yield
        if self.verbose:
            print(
                f"[Pipeline] (step {index + 1} of {len(self.steps)}) Processing "
                f"{self.steps[index][0]}, total={perf_counter() - start:6.1f}s"
            )


@documented(_PARAMETERS)
def make_pipeline(
    *steps: Any, memory: Any = None, transform_input: list[str] | None = None, verbose: bool = False
) -> Pipeline:
    """A `Pipeline` whose steps are named after their classes, in lower case.

    Parameters
    ----------
    *steps : estimators
        Transformers and samplers, and last an estimator.
    {transform_input, memory, verbose}

    Returns
    -------
    Pipeline

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from fastimb import SMOTE
    >>> from fastimb.pipeline import make_pipeline
    >>> list(make_pipeline(SMOTE(), LogisticRegression()).named_steps)
    ['smote', 'logisticregression']
    """
    named = stock.make_pipeline(*steps).steps
    return Pipeline(named, memory=memory, transform_input=transform_input, verbose=verbose)
