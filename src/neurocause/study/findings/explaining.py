"""From the folds' evidence to an evaluation's explanation. Folds of the first repeat are used."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.formats.volumes import FieldOfView
from neurocause.cohort.places import stated_centres
from neurocause.cohort.sampling import Sampling
from neurocause.connectivity.tangent import Tangent
from neurocause.evaluation.permutation import Shuffler, site_strata
from neurocause.explain import connections, embedding, maps
from neurocause.explain.result import Explanation
from neurocause.imaging.grid import Grid, as_background
from neurocause.models.confounders import design
from neurocause.participants import participant_weights
from neurocause.study.findings.shortcuts import LENGTH
from neurocause.study.fitting.bench import Bench
from neurocause.study.fitting.evidence import Evidence, evenly
from neurocause.study.fitting.trials import Outcome, Trial, by_part
from neurocause.study.plans.pipelines import Pipeline, parts

_SCANS_IN_MEAN = 100
_BOX_OF_MNI = FieldOfView((-90, -126, -72), (90, 90, 108))


@dataclass(frozen=True)
class Anatomy:
    """What is known of the cohort's space: the regions' `centres`, and an atlas's `labels` on the grid."""

    centres: np.ndarray | None
    labels: np.ndarray | None
    names: list[str]

    @classmethod
    def of(cls, cohort: Cohort, grid: Grid | None) -> "Anatomy":
        from neurocause.imaging import atlas  # loads nilearn

        centres, labels, names = stated_centres(cohort), None, list[str]()
        if centres is None and cohort.schema.regions_named:
            centres = atlas.region_centres(cohort.schema.regions, cohort.schema)
        in_mni = grid and grid.view.matches(_BOX_OF_MNI)
        if grid and in_mni and (known := atlas.known_atlas(cohort.schema)):
            labels, names = atlas.labels_on(grid, known)
        return cls(centres, labels, names)


def explained_parts(pipelines: Sequence[Pipeline], scans: bool) -> list[Pipeline]:
    """The first on networks, the first on volumes, and the primary pipeline's first that reads the record.

    Its fields are named even if no `scans` are explained, and then by the part that costs least.
    """
    if not scans:
        return sorted((p for p in pipelines[0].parts if p.kind.reads("record")), key=lambda p: not p.kind.flat)[:1]
    everything = parts(pipelines)
    chosen = [[p for p in everything if p.kind.needs == needs][:1] for needs in ("network", "volume")]
    on_record = [p for p in pipelines[0].parts if p.kind.reads("record")][:1]
    return [p for p in everything if p in (*chosen[0], *chosen[1], *on_record)]


def explain(bench: Bench, trials: Sequence[Trial], outcomes: Sequence[Outcome], anatomy: Anatomy) -> Explanation:
    folds: dict[str, dict[int, tuple[Evidence, np.ndarray]]] = {}
    pipelines: dict[str, Pipeline] = {}
    for part, own in by_part(trials, outcomes):
        if own.evidence:
            folds.setdefault(part.recipe.key, {})[part.fold.number] = own.evidence, part.fold.test
            pipelines.setdefault(part.recipe.key, part.pipeline)
    result = Explanation()
    for key, pipeline in pipelines.items():
        evidence, tested = zip(*folds[key].values(), strict=True)
        if pipeline.kind.needs == "network":
            _connections(result, bench, pipeline, evidence, tested, anatomy)
        if any(each.volume is not None for each in evidence):
            _map(result, bench, pipeline, evidence, anatomy)
        if "fields" not in result.tables and len((shifts := pd.concat(e.fields for e in evidence)).columns):
            sizes = shifts.fillna(0).mean().sort_values(ascending=False)
            result.tables["fields"] = sizes.rename_axis("field").reset_index(name="shift")
            result.sources["fields"] = pipeline.name
        if result.embedding is None and evidence[0].features is not None:
            _embedding(result, bench, pipeline, evidence, tested)
    return result


def _connections(
    result: Explanation,
    bench: Bench,
    pipeline: Pipeline,
    evidence: Sequence[Evidence],
    tested: Sequence[np.ndarray],
    anatomy: Anatomy,
) -> None:
    cohort, recipe = bench.cohort, bench.whole_recipe(pipeline)
    rows, regions, classes = cohort.has("timeseries"), cohort.schema.regions, cohort.schema.classes
    labels, groups = cohort.labels[rows], bench.rows.groups[rows]
    networks = np.asarray(bench.inputs.visits(recipe)[rows].networks)
    weights = participant_weights(bench.rows.people[rows])
    if isinstance(recipe.connectivity, Tangent):
        networks = Tangent().fit_covariances(networks, weights).project(networks)
    covariates = _covariates(cohort, recipe.sampling, rows)
    shuffle, random = Shuffler(groups, site_strata(cohort)[rows]), np.random.default_rng(bench.settings.seed)
    coding = np.arange(len(classes))[:, None] if len(bench.contrasts) == 1 else np.eye(len(classes))[:, 1:]
    p_values = connections.corrected_p_values(
        networks, labels, coding.astype(float), weights, design(covariates), lambda: shuffle(labels, random)
    )
    members = (
        np.eye(len(classes))[labels]
        * (weights * bench.rows[rows].targets(recipe.classifier).adjustment.balance)[:, None]
    )
    gains = []
    for own, test in zip(evidence, tested, strict=True):
        if own.edges is not None:
            gaps = np.tensordot(bench.contrasts, connections.class_means(networks, members * ~test[rows, None]), 1)
            gains.append((own.edges * (np.abs(gaps) if pipeline.model == "rf" else gaps)).sum(axis=0))
    table = connections.top_connections(np.stack(gains), networks, weights, regions, p_values)
    ends = (pd.Index(regions).get_indexer(table[end]) for end in ("source", "target"))
    means = connections.class_means(networks, members)[:, *ends]
    result.tables["connections"] = table.assign(**{f"mean_{c}": row for c, row in zip(classes, means, strict=True)})
    result.sources["connections"], result.covariates = pipeline.name, list(covariates)
    if anatomy.centres is not None:
        result.centres = dict(zip(regions, anatomy.centres, strict=True))
    if kept := [each.kept for each in evidence if each.kept is not None]:
        levels = {f"kept_{level}": shares for level, shares in enumerate(np.mean(kept, axis=0), 1)}
        pooling = pd.DataFrame({"region": regions, **levels})
        result.tables["pooling"] = pooling.sort_values(list(levels)[::-1], ascending=False, ignore_index=True)


def _covariates(cohort: Cohort, sampling: Sampling, rows: np.ndarray) -> pd.DataFrame:
    """The confounders, age, and what differences in length are left after cutting."""
    covariates, age = cohort.confounders[rows], cohort.schema.trait("age")
    if age and (cohort.schema.columns[age].numeric or cohort.rows[age].nunique() <= 20):
        covariates[age] = cohort.rows[age][rows]
    scans = zip(cohort.rows["timeseries"][rows], cohort.repetition_times[rows], strict=True)
    frames = np.array([sampling.kept(scan.usable, tr)[1].sum() for scan, tr in scans])
    return covariates.assign(**{LENGTH: frames**-0.5}) if np.ptp(frames) else covariates


def _map(result: Explanation, bench: Bench, pipeline: Pipeline, evidence: Sequence[Evidence], anatomy: Anatomy) -> None:
    recipe = bench.whole_recipe(pipeline)
    visits = bench.inputs.visits(recipe)
    volumes, grid = visits.volumes, recipe.grid
    assert volumes is not None and grid is not None
    sample = volumes[volumes.present][evenly(volumes.present.sum(), _SCANS_IN_MEAN)]
    result.grid, result.brain = grid, np.asarray(sum(volume.astype(np.float32) for volume in sample)) / len(sample)
    if visits.volumes_are_maps:
        result.brain = as_background(result.brain)
    slopes = np.stack([each.volume for each in evidence if each.volume is not None])
    result.importance = maps.importance_map(slopes, result.brain, grid)
    result.tables["peaks"], result.sources["peaks"] = maps.peaks(result.importance, grid), pipeline.name
    if anatomy.labels is not None and maps.fits(result.brain, anatomy.labels):
        result.tables["regions"] = maps.by_region(result.importance, result.brain, anatomy.labels, anatomy.names)


def _embedding(
    result: Explanation, bench: Bench, pipeline: Pipeline, evidence: Sequence[Evidence], tested: Sequence[np.ndarray]
) -> None:
    rows = bench.embedded_rows(pipeline)
    features = embedding.held_out_features([np.asarray(e.features) for e in evidence], [test[rows] for test in tested])
    if (placed := ~np.isnan(features[:, 0])).sum() >= embedding.MIN_ROWS:
        points = np.hstack([embedding.tsne(features[placed], size, bench.settings.seed) for size in (2, 3)])
        diagnoses = bench.cohort.rows["diagnosis"].to_numpy()[rows[placed]]
        result.embedding = pd.DataFrame(points, columns=["u", "v", "x", "y", "z"]).assign(diagnosis=diagnoses)
        result.sources["embedding"] = pipeline.name
