"""From the JSON of format version 1 to that of version 2. A model's probabilities do not change.

Every value that version 1 did not store is stated here, as that release behaved.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from neurocause.encoding import Stored, UnknownTagError, parse
from neurocause.models.mediad.vocabulary import digest

# Version 1 named each object's class.
_TAGS = {
    **{"Schema": "schema", "Column": "column", "Description": "description", "FieldOfView": "field of view"},
    **{"Grid": "grid", "Preparation": "preparation", "Preprocessing": "preprocessing", "Atlas": "atlas"},
    **{"Scaling": "scaling", "Fields": "fields", "Vocabulary": "vocabulary", "GraphInputs": "graph scaling"},
    **{"VolumeInputs": "volume scaling", "Calibration": "calibration", "Calibrations": "calibrations"},
    **{"Writer": "summarizer", "Novelty": "outlier detector", "Typical": "typical scan", "Model": "trained model"},
    **{"Recipe": "predictor", "Pipeline": "pipeline"},
    **{"BrainGAN": "method braingan", "PaperBrainGAN": "method braingan-paper", "Pearson": "method pearson"},
    **{"Partial": "method partial", "Tangent": "method tangent", "Sparse": "method sparse"},
    **{"LowRank": "method lowrank", "SparseLowRank": "method sparse-lowrank", "Granger": "method granger"},
    **{"MultivariateGranger": "method mgranger", "Skew": "method skew"},
    **{"HGNN": "model hgnn", "SVM": "model svm", "Forest": "model rf", "Logistic": "model logistic"},
    **{"MediAD": "model mediad", "AttentionMediAD": "model mediad-attention", "Clinical": "model clinical"},
    **{"ResNet": "model resnet", "ViT": "model vit", "ORCNN": "model orcnn", "ADRank": "model adrank"},
    **{"CORF": "model corf", "HOPE": "model hope", "NeuroSymAD": "model neurosymad", "MedBLIP": "model medblip"},
    "Ensemble": "model ensemble",
}
_ADDED_TO_MEDIAD: dict[str, Any] = {
    "blocks_": {},
    "grey_": None,
    "tissue_fractions": False,
    "scanner_directions": False,
    "focus": False,
}
_ADDED: dict[str, dict[str, Any]] = {
    "schema": {"stated_reference": None, "matrices": None, "map_views": {}, "outcome": None},
    "preprocessing": {"warp": False, "anatomy_atlas": None, "min_warp_fit": 0.7},
    "column": {"block": ""},
    "description": {"range": None, "spelling": None, "map": None, "orientation": "", "block": ""},
    "model mediad": _ADDED_TO_MEDIAD,
    "model mediad-attention": _ADDED_TO_MEDIAD,
    "volume scaling": {"are_maps": False},
    "summarizer": {"blanks_names": False},  # it learnt from notes with their names in
}
_RENAMED = {"sharpness": "inverse_temperature", "shares_": "class_prior_"}
_NETWORK_MODELS = ("hgnn", "svm", "rf", "logistic")
_ON_FIELDS = ("clinical", "demographics", "mediad", "mediad-attention", "neurosymad", "medblip")
_MIN_REGIONS_OF_PROFILE = 10


def from_version_1(structure: Any, arrays: Mapping[str, np.ndarray]) -> Stored:
    return _migrated(parse(_tagged(structure), arrays))


def _tagged(value: Any) -> Any:
    if isinstance(value, list):
        return [_tagged(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "kind" not in value:
        return {key: _tagged(item) for key, item in value.items()}
    if value["kind"] not in _TAGS:
        raise UnknownTagError(value["kind"])
    fields = {_RENAMED.get(name, name): _tagged(item) for name, item in value["state"].items()}
    return {"tag": _TAGS[value["kind"]], "fields": fields}


def _migrated(value: Any) -> Any:
    """An object's parts come before the object."""
    if isinstance(value, list | tuple):
        return type(value)(map(_migrated, value))
    if isinstance(value, dict):
        return {key: _migrated(item) for key, item in value.items()}
    if not isinstance(value, Stored):
        return value
    fields = _migrated(value.fields) | _ADDED.get(value.tag, {})
    if value.tag.startswith("model "):
        fields |= {"places_": None, "layout_": None}
    return Stored(value.tag, _RESTRUCTURED.get(value.tag, dict)(fields))


def _vocabulary(fields: dict[str, Any]) -> dict[str, Any]:
    """Its words were stored in clear."""
    return fields | {"known": [digest(word) for word in fields["known"]]}


def _model(old: dict[str, Any]) -> dict[str, Any]:
    """Its decision was `balanced` by default; that rule is now the column `predicted_balanced`."""
    schema, performance = old["schema"].fields, dict(old["performance"])
    if "confusion" in performance:
        performance[f"confusion {old['decision']}"] = performance["confusion"]
    parts = [_predictor(recipe.fields, schema) for recipe in old["recipes"]]
    predictor = parts[0]
    if old["ensemble"]:
        stack = {"members": parts, "combiner": old["ensemble"], "name": "ensemble", "classes_": schema["classes"]}
        predictor = Stored("stack", stack)
    return {
        "predictor": predictor,
        "outliers": old["novelty"],
        "schema": old["schema"],
        "reading": old["reading"],
        "decision": "most-probable",
        "simulated": old["simulated"],
        "performance": performance,
        "warnings": [],
        "profile": _profile(old["novelty"].fields, parts, len(schema["regions"])),
        "membership_auc": None,
        "norms": None,
        "prevalence": None,
    }


def _predictor(recipe: dict[str, Any], schema: dict[str, Any]) -> Stored:
    pipeline, inputs = recipe["pipeline"].fields, {}
    if recipe["grid"]:
        inputs[pipeline["visual"]] = Stored("volume input", {"grid": recipe["grid"], "are_maps": False})
    if recipe["connectivity"]:
        uncut = Stored("sampling", {"tr": None, "span": None, "frames": None, "gaps": 0})
        network = {"method": recipe["connectivity"], "regions": len(schema["regions"]), "sampling": uncut}
        inputs["timeseries"] = Stored("network input", network)
    if pipeline["model"] in _ON_FIELDS:
        table: dict[str, Any] = {
            "columns": tuple(recipe["fields"]),
            "declared": tuple(recipe["declared"]),
            "left_out": (),
        }
        table |= {"summarizer": recipe["writer"], "withheld": tuple(recipe["untold"]), "required": False}
        inputs["record"] = Stored("field input", table)
    name = f"{pipeline['method']}+{pipeline['model']}" if pipeline["model"] in _NETWORK_MODELS else pipeline["model"]
    if pipeline["changes"]:
        name += f"[{','.join(f'{key}={str(value).lower()}' for key, value in pipeline['changes'].items())}]"
    fields = {"estimator": recipe["classifier"], "inputs": inputs, "name": name, "adjusted": True}
    return Stored("predictor", fields | {"classes_": schema["classes"]})


def _profile(outliers: dict[str, Any], parts: list[Stored], regions: int) -> Stored:
    """From what it kept to find unusual people."""
    fields, series = outliers["fields"].fields, None
    means, spreads = (fields["scaling"].fields[name].tolist() for name in ("mean", "spread"))
    numbers = {
        name: _number_profile(*moments) for name, *moments in zip(fields["numeric"], means, spreads, strict=True)
    }
    encoders = [own for part in parts if (own := part.fields["estimator"].fields.get("fields_"))]
    categories = {
        name: known for own in encoders for name, known in own.fields["categories"].items() if len(known) == 2
    }
    if (typical := outliers["scans"].get("timeseries")) and regions >= _MIN_REGIONS_OF_PROFILE:
        series = _series_profile(**typical.fields["scaling"].fields)
    unknown: dict[str, Any] = {"recorded": {}, "peaks": {}, "matrices": None}
    return Stored("profile", {"numbers": numbers, "categories": categories, "series": series, **unknown})


def _number_profile(mean: float, spread: float) -> Stored:
    # Only a field of two neighbouring whole numbers has so small a spread for its mean.
    share = mean % 1
    has_two_codes = spread and abs(spread**2 - share * (1 - share)) < 1e-5
    codes = [mean // 1, mean // 1 + 1] if has_two_codes else []
    return Stored("number profile", {"mean": mean, "spread": spread, "logs": None, "codes": codes, "has_floor": False})


def _series_profile(mean: np.ndarray, spread: np.ndarray) -> Stored:
    """The usual similarity of a series to the mean follows from the share of variance that all have in common."""
    usual = float(mean.var() / max(mean.var() + spread.max() ** 2, 1e-12)) ** 0.5
    least = min(0.7 * usual / 3, usual - 5 / len(mean) ** 0.5) if usual > 0.4 else -1
    return Stored("series profile", {"pattern": mean, "least_likeness": least})


_RESTRUCTURED: dict[str, Callable[[dict[str, Any]], dict[str, Any]]] = {
    "vocabulary": _vocabulary,
    "trained model": _model,
}
