"""An assignment's priors, which depend on its submissions and on the structure of its judgments."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cj_plugin.btl.arrays import BoolArray, IntArray
from cj_plugin.btl.comparisons import Comparisons
from cj_plugin.btl.groups import Grouping
from cj_plugin.btl.predictor_basis import DEFAULT_WEIGHT_PRIOR, WeightPrior
from cj_plugin.btl.priors import Prior, build_cold_prior, build_fixed_prior, build_learned_prior
from cj_plugin.engine.update.snapshot import Snapshot
from cj_plugin.engine.update.submission_index import SubmissionIndex
from cj_plugin.measures.clusters import find_clusters
from cj_plugin.measures.dispersion import estimate_judgment_weight
from cj_plugin.measures.group_links import NamedGrouping
from cj_plugin.measures.judge_scales import JudgeScale, fit_judge_scale
from cj_plugin.measures.predictors import PredictorColumn

_ALL_ROWS = slice(None)
_SCALE_REFIT_FRACTION, _CLUSTER_SEARCH_FRACTION, _MIN_REFIT_CHANGES = 0.05, 0.15, 10
"""A new prior makes the chains adapt again, so routine updates keep a judge's scale, and the
clusters and the weight of judgments, until these fractions of their judgments are new, and at least
this many."""
_DOMINANT_WEIGHT_PRIOR = WeightPrior(1.0, 0.8)
"""More probably positive than the default, so that a few contrary judgments by a second judge do
not reverse the order of a teacher who judged nearly alone."""


@dataclass(frozen=True)
class AssignmentModel:
    """Kept between updates until its inputs change, so that the samplers keep their draws."""

    index: SubmissionIndex
    judge_scales: Mapping[str, JudgeScale]
    """Of the machine judges and the dominant judges, by id."""
    cluster_labels: IntArray
    judgment_weight: float = 1.0
    """Of `learned-prior`; `fixed-prior` is the paper's model, in which it is 1."""

    @cached_property
    def predictors(self) -> list[PredictorColumn]:
        """All that there are, whether or not the score basis uses them."""
        machines = self.index.settings.machine_judges
        return self.index.predictions.columns + [
            PredictorColumn(
                name, "machine-judge" if name in machines else "dominant-judge", scale.predictions
            )
            for name, scale in self.judge_scales.items()
        ]

    @cached_property
    def groupings(self) -> list[NamedGrouping]:
        """The declared groups if there are any, then the clusters if there are several."""
        names, labels = self.index.groups
        groupings = [NamedGrouping(Grouping(labels), names, True)] if any(names) else []
        if len(clusters := Grouping(self.cluster_labels)) > 1:
            names = tuple(f"cluster-{label + 1}" for label in range(len(clusters)))
            groupings.append(NamedGrouping(clusters, names, False))
        return groupings

    @property
    def is_judges_only(self) -> bool:
        """Whether `prior` uses nothing but human judgments."""
        if self.index.settings.score_basis == "judges-only":
            return True
        if not self.prior.learned:
            return not self.prior.has_predictions
        has_other_kinds = any(column.kind != "dominant-judge" for column in self.predictors)
        return not (has_other_kinds and self.prior.has_predictions)

    def select_predictors(self, score_basis: str) -> list[PredictorColumn]:
        """Return the predictors that `learned-prior` uses on `score_basis`, in its order."""
        is_combined = score_basis == "combined"
        # The first predictor is then the mix of the scorer's heads, which are weighted instead.
        weighted = self.predictors[1:] if self.index.predictions.head_count else self.predictors
        return [p for p in weighted if is_combined or p.kind == "dominant-judge"]

    @cached_property
    def learned_prior(self) -> Prior:
        """The default model's prior, on this assignment's score basis."""
        return self.build_learned_prior(self.index.settings.score_basis)

    @cached_property
    def judges_only_prior(self) -> Prior:
        if self.index.settings.prior == "learned-prior":
            return self.build_learned_prior("judges-only")
        return build_cold_prior(len(self.index.ids), learned=False).add_groups(self._cells)

    @cached_property
    def prior(self) -> Prior:
        """The prior of the published scores."""
        if self.index.settings.prior == "learned-prior":
            return self.learned_prior
        if self.index.settings.score_basis == "judges-only":
            return self.judges_only_prior
        return build_fixed_prior(self.index.predictions.scores).add_groups(self._cells)

    def build_learned_prior(self, score_basis: str, rows: BoolArray | slice = _ALL_ROWS) -> Prior:
        """Return `learned-prior` on `score_basis`, for the submissions in `rows` alone."""
        columns = self.select_predictors(score_basis)
        predictions = np.reshape([c.values for c in columns], (len(columns), len(self.index.ids))).T
        features = (
            self.index.predictions.unpack_features()[rows] if score_basis == "combined" else None
        )
        weight_priors = [
            _DOMINANT_WEIGHT_PRIOR if column.kind == "dominant-judge" else DEFAULT_WEIGHT_PRIOR
            for column in columns
        ]
        prior = build_learned_prior(predictions[rows], features, weight_priors)
        return replace(prior, judgment_weight=self.judgment_weight).add_groups(self._cells[rows])

    @property
    def _cells(self) -> IntArray:
        """A label for each combination of a declared group and a cluster, which gets an effect."""
        return self.index.groups[1] * len(self.index.ids) + self.cluster_labels


class ModelCache:
    """One assignment's latest model."""

    def __init__(self) -> None:
        self._model: AssignmentModel | None = None
        self._searched_comparisons: Comparisons | None = None

    def get_model(self) -> AssignmentModel:
        """Return the result of the latest call to `update_model`."""
        assert self._model is not None
        return self._model

    def update_model(self, snapshot: Snapshot, is_exact: bool) -> AssignmentModel:
        """Return the model of `snapshot`.

        Unless `is_exact`, its judge scales and clusters may lack the latest few judgments.
        """

        def needs_refit(comparisons: Comparisons, earlier: Comparisons, fraction: float) -> bool:
            limit = 0 if is_exact else max(fraction * len(earlier), _MIN_REFIT_CHANGES)
            return comparisons.count_changes(earlier) > limit

        index, model = snapshot.submission_index, self._model
        if model is None or model.index.version != index.version:
            model = AssignmentModel(index, {}, np.zeros(len(index.ids), np.intp))
            self._searched_comparisons = None

        scales, is_refitted = {}, False
        for judge_id, (comparisons, left) in snapshot.select_predictor_judgments().items():
            scale = model.judge_scales.get(judge_id)
            if scale is None or needs_refit(comparisons, scale.comparisons, _SCALE_REFIT_FRACTION):
                scale, is_refitted = fit_judge_scale(comparisons, left), True
            scales[judge_id] = scale
        if is_refitted or scales.keys() != model.judge_scales.keys():
            model = replace(model, judge_scales=scales)

        comparisons, searched = snapshot.panel_comparisons, self._searched_comparisons
        if searched is None or needs_refit(comparisons, searched, _CLUSTER_SEARCH_FRACTION):
            self._searched_comparisons, labels = comparisons, find_clusters(comparisons)
            weight = estimate_judgment_weight(comparisons)
            if weight != model.judgment_weight or not np.array_equal(labels, model.cluster_labels):
                model = replace(model, cluster_labels=labels, judgment_weight=weight)
        self._model = model
        return model
