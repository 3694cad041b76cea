"""Bringing a model of format version 1 up to date. Its probabilities do not change."""

from dataclasses import replace
from typing import Any

from neurocause.cohort.region_order import MIN_REGIONS
from neurocause.evaluation.shift import NumberProfile, Profile, SeriesProfile
from neurocause.models.mediad.textual import digest
from neurocause.study.fitting.recipe import Recipe


def from_version_1(model: Any) -> Any:
    """Its decision was `balanced` by default; that rule is now the column `predicted_balanced`."""
    performance = dict(model.performance)
    if "confusion" in performance:
        performance[f"confusion {model.decision}"] = performance["confusion"]
    recipes = [_recipe(recipe) for recipe in model.recipes]
    return replace(model, recipes=recipes, decision="most-probable", performance=performance, profile=_profile(model))


def _recipe(recipe: Recipe) -> Recipe:
    """Its words were stored in clear, and it learnt from notes with their names in."""
    classifier: Any = recipe.classifier
    if vocabulary := getattr(classifier, "vocabulary_", None):
        classifier.vocabulary_ = replace(vocabulary, known=[digest(word) for word in vocabulary.known])
    return replace(recipe, writer=recipe.writer and replace(recipe.writer, blanks_names=False))


def _profile(model: Any) -> Profile:
    """From what it kept to find unusual people."""
    fields, series = model.novelty.fields, None
    moments = zip(fields.numeric, fields.scaling.mean.tolist(), fields.scaling.spread.tolist(), strict=True)
    numbers = {name: NumberProfile(mean, spread, codes=_two_codes(mean, spread)) for name, mean, spread in moments}
    categories = {
        name: known
        for recipe in model.recipes
        if (own := getattr(recipe.classifier, "fields_", None))
        for name, known in own.categories.items()
        if len(known) == 2
    }
    if (typical := model.novelty.scans.get("timeseries")) and len(model.schema.regions) >= MIN_REGIONS:
        shared, own_part = typical.scaling.mean.var(), typical.scaling.spread.max() ** 2
        usual = float(shared / max(shared + own_part, 1e-12)) ** 0.5
        series = SeriesProfile.around(typical.scaling.mean, usual, usual / 3)
    return Profile(numbers, categories, series)


def _two_codes(mean: float, spread: float) -> list[float]:
    """Only a field of two neighbouring whole numbers has so small a spread for its mean."""
    share = mean % 1
    return [mean // 1, mean // 1 + 1] if spread and abs(spread**2 - share * (1 - share)) < 1e-5 else []
