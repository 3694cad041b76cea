"""From the folds' attributions to an evaluation's explanation. Folds of the first repeat are used."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.columns import MATRICES
from neurocause.cohort.places import stated_centres
from neurocause.cohort.sampling import Sampling
from neurocause.comparison.covariates import with_length
from neurocause.connectivity.arrows import arrowheads
from neurocause.evaluation.cross_validation import FoldResult
from neurocause.evaluation.design import StudyDesign
from neurocause.evaluation.diagnostics import embedded_rows, stacks_blocks
from neurocause.explain import connections, embedding, maps
from neurocause.explain.result import Explanation
from neurocause.features.dataset import SERIES
from neurocause.features.matrices import MatrixTransformer
from neurocause.features.networks import NetworkTransformer
from neurocause.features.volumes import VolumeTransformer
from neurocause.files import array_hash
from neurocause.imaging import atlas
from neurocause.imaging.grid import as_background
from neurocause.models.attributions import Attributions, class_contrasts
from neurocause.models.confounders import design
from neurocause.models.predictor import Predictor
from neurocause.models.targets import Targets
from neurocause.participants import evenly
from neurocause.settings import Settings
from neurocause.statistics.design import Design

_SCANS_IN_MEAN = 100


@dataclass(frozen=True)
class Space:
    """What is known of the cohort's space, by column: the (regions, 3) `centres` of its series or matrices, and the
    `labels` on its volumes' grid of an atlas with these `names`."""

    centres: dict[str, np.ndarray]
    labels: dict[str, np.ndarray]
    names: list[str]

    @property
    def key(self) -> list[object]:
        return [self.names, {name: array_hash(each) for name, each in (self.centres | self.labels).items()}]

    @classmethod
    def of(cls, cohort: Cohort, settings: Settings) -> "Space":
        if not settings.explain:
            return cls({}, {}, [])

        schema, centres, labels, names = cohort.schema, {}, {}, list[str]()
        for column in (SERIES, MATRICES):
            places = stated_centres(cohort, column)
            if places is None and schema.has_named_regions(column):
                places = atlas.region_centres(schema.regions_of(column), schema)
            if places is not None:
                centres[column] = places
        for column in [name for name in schema.volume_columns if cohort.has(name).any()]:
            grid = VolumeTransformer.for_cohort(cohort, column, settings).grid
            if grid and (regions := atlas.regions_on(grid, schema)):
                labels[column], names = regions
        return cls(centres, labels, names)


def explain(study: StudyDesign, results: Mapping[str, Sequence[FoldResult]], space: Space) -> Explanation:
    """Tables and maps from the attributions in each pipeline's fold `results`."""
    by_predictor: dict[str, dict[int, FoldResult]] = {}
    for fit in (part for own in results.values() for fold in own for part in fold.parts):
        if fit.inspection.attributions:
            by_predictor.setdefault(fit.predictor.key, {}).setdefault(fit.fold.number, fit)
    result, everyone = Explanation(), np.ones(len(study.X), dtype=bool)
    for folds in by_predictor.values():
        attributions, tested = (
            [fit.inspection.attributions for fit in folds.values()],
            [fit.fold.test for fit in folds.values()],
        )
        predictor = next(iter(folds.values())).predictor.planned(study.X, study.labels, everyone)
        is_on_networks = isinstance(predictor.main_input, NetworkTransformer | MatrixTransformer)
        if is_on_networks and any(each.edges is not None for each in attributions):
            _connections(result, study, predictor, attributions, tested, space)
        columns = [name for name, each in predictor.inputs.items() if isinstance(each, VolumeTransformer)]
        if slopes := [each.volume for each in attributions if each.volume is not None]:
            _map(result, study, predictor, columns[0], np.stack(slopes), space)
        if slopes := [each.grey for each in attributions if each.grey is not None]:
            result.grey = Explanation()
            _map(result.grey, study, predictor, columns[1], np.stack(slopes), space)
            result.tables |= {f"grey_{name}": table for name, table in result.grey.tables.items()}
            result.sources["grey_peaks"] = predictor.name
        if "fields" not in result.tables and len((shifts := pd.concat(e.fields for e in attributions)).columns):
            _fields(result, shifts.fillna(0).mean(), predictor.name)
        if result.embedding is None and attributions[0].features is not None:
            _embedding(result, study, predictor, attributions, tested)
    primary = next(iter(results.values()))
    if stacks_blocks(primary[0].predictor) and len(shifts := _stacked_shifts(primary)):
        _fields(result, shifts.mean(), primary[0].predictor.name)
    return result


def _fields(result: Explanation, sizes: pd.Series, source: str) -> None:
    result.tables["fields"] = sizes.sort_values(ascending=False).rename_axis("field").reset_index(name="shift")
    result.sources["fields"] = source


def _stacked_shifts(stack: Sequence[FoldResult]) -> pd.DataFrame:
    """(explained folds, fields): the mean size of each field's shift, times its member's weight in the `stack`."""
    by_fold = []
    for fold in stack:
        sizes = [
            abs(weight) * member.inspection.attributions.fields.fillna(0).mean()
            for member, weight in zip(fold.members, fold.predictor.weights(), strict=True)
            if member.inspection.attributions and len(member.inspection.attributions.fields.columns)
        ]
        if sizes:
            by_fold.append(pd.concat(sizes).groupby(level=0, sort=False).sum())
    return pd.DataFrame(by_fold).fillna(0)


def _connections(
    result: Explanation,
    study: StudyDesign,
    predictor: Predictor,
    attributions: Sequence[Attributions],
    tested: Sequence[np.ndarray],
    space: Space,
) -> None:
    cohort, estimator, rows = study.cohort, predictor.estimator, predictor.usable(study.X)
    known, outcome = study.labels[rows], cohort.schema.outcome
    # Of a number or a time to an event, the gap is that between its first and last stratum.
    classes, labels, weights = known.classes, known.y, known.weights
    contrasts = class_contrasts(len(classes), cohort.schema.staged or bool(outcome))
    column = next(iter(predictor.inputs))
    extracted = predictor.main_input.extract(study.X[column], study.settings)[rows]
    result.regions = regions = cohort.schema.regions_of(column)
    reader = predictor.main_input.fitted(extracted, known)
    networks, method = np.asarray(reader.transform(extracted).values), None
    if isinstance(reader, NetworkTransformer):
        method = reader.method
    covariates = _covariates(cohort, predictor.sampling if column == SERIES else None, rows)
    by = labels if len(contrasts) == 1 else pd.Categorical(labels)  # stages are tested for a trend
    by = known.task.residuals[:, 0] if outcome else by
    sites, seed = cohort.sites[rows], study.settings.seed
    tests = Design(by, design(covariates), participants=known.participants, families=known.groups, sites=sites)
    p_values = connections.corrected_p_values(networks, tests, seed)
    heads = partial(arrowheads, method, networks, participants=known.participants, sites=sites, seed=seed)
    targets = Targets.from_labels(known, estimator.inner_folds, estimator.random_state)
    members = np.eye(len(classes))[labels] * targets.balanced_weights[:, None]
    gains = []
    for own, test in zip(attributions, tested, strict=True):
        if own.edges is not None:
            trained = np.where(test[rows, None], 0, members)
            gaps = np.tensordot(contrasts, connections.class_means(networks, trained), 1)
            gains.append((own.edges * (gaps if estimator.has_signed_slopes else np.abs(gaps))).sum(axis=0))
    table = connections.top_connections(np.stack(gains), networks, weights, regions, p_values, heads)
    ends = (pd.Index(regions).get_indexer(table[end]) for end in ("source", "target"))
    means = connections.class_means(networks, members)[:, *ends]
    result.tables["connections"] = table.assign(**{f"mean_{c}": row for c, row in zip(classes, means, strict=True)})
    result.sources["connections"], result.covariates = predictor.name, list(covariates)
    if column in space.centres:
        result.centres = dict(zip(regions, space.centres[column], strict=True))
    if kept := [each.kept for each in attributions if each.kept is not None]:
        levels = {f"kept_{level}": shares for level, shares in enumerate(np.mean(kept, axis=0), 1)}
        pooling = pd.DataFrame({"region": regions, **levels})
        result.tables["pooling"] = pooling.sort_values(list(levels)[::-1], ascending=False, ignore_index=True)


def _covariates(cohort: Cohort, sampling: Sampling | None, rows: np.ndarray) -> pd.DataFrame:
    """The confounders, age, and what differences in length are left after cutting. Matrices have no `sampling`."""
    covariates, age = cohort.confounders[rows], cohort.schema.trait("age")
    if age and (cohort.schema.columns[age].numeric or cohort.rows[age].nunique() <= 20):
        covariates[age] = cohort.rows[age][rows]
    return covariates if sampling is None else with_length(covariates, cohort, sampling)


def _map(
    result: Explanation, study: StudyDesign, predictor: Predictor, name: str, slopes: np.ndarray, space: Space
) -> None:
    transformer = predictor.inputs[name]
    assert isinstance(transformer, VolumeTransformer) and transformer.grid is not None
    volumes, grid = transformer.extract(study.X[name], study.settings).flat(), transformer.grid
    sample = volumes[volumes.present][evenly(volumes.present.sum(), _SCANS_IN_MEAN)]
    result.grid, result.brain = grid, np.asarray(sum(volume.astype(np.float32) for volume in sample)) / len(sample)
    if transformer.are_maps:
        result.brain = as_background(result.brain)
    result.importance = maps.importance_map(slopes, result.brain, grid)
    result.signed, contrast = maps.signed_map(slopes, result.brain, grid)
    is_named = name in space.labels and atlas.fits(result.brain, space.labels[name])
    result.named = (space.labels[name], space.names) if is_named else None
    result.column, result.contrast, result.reads_tissues = name, contrast, slopes.shape[2] > 1
    result.tables["peaks"] = maps.peaks(result.importance, result.signed, grid, result.named)
    result.sources["peaks"] = predictor.name
    result.tables.pop("regions", None)  # of another column's map
    if result.named:
        result.tables["regions"] = maps.by_region(result.importance, result.signed, result.brain, *result.named)


def _embedding(
    result: Explanation,
    study: StudyDesign,
    predictor: Predictor,
    attributions: Sequence[Attributions],
    tested: Sequence[np.ndarray],
) -> None:
    rows = embedded_rows(predictor, study.X)
    features = embedding.held_out_features(
        [np.asarray(e.features) for e in attributions], [test[rows] for test in tested]
    )
    if (placed := ~np.isnan(features[:, 0])).sum() >= embedding.MIN_ROWS:
        points = np.hstack([embedding.tsne(features[placed], size, study.settings.seed) for size in (2, 3)])
        diagnoses = np.array(study.labels.classes)[study.labels.y[rows[placed]]]
        result.embedding = pd.DataFrame(points, columns=["u", "v", "x", "y", "z"]).assign(diagnosis=diagnoses)
        result.sources["embedding"] = predictor.name
