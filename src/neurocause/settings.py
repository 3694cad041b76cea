"""Everything a user can set, from the command line, a TOML file or Python."""

import os
import re
import tomllib
from collections.abc import Callable, Iterable
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

import pandas as pd
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_serializer,
    field_validator,
    model_validator,
)

from neurocause.errors import InputError
from neurocause.files import read_text
from neurocause.scan_settings import Preprocessing

Share = Annotated[float, Field(ge=0, le=1)]
Horizon = Annotated[float, Field(gt=0, allow_inf_nan=False)]
TableSource: TypeAlias = Path | pd.DataFrame
UNSTORED = "<DataFrame>"  # in place of a table that is no file
# The settings by which a table and its files are read. A loaded cohort keeps them.
READING = ("columns", "series_layout", "atlas", "max_missing_regions")
AAL = "aal"
_NAME_TABLES = (".txt", ".tsv", ".csv", ".xml", ".lut")


class Settings(BaseModel):
    """Settings shared by the workflows; docs/commands.md says more.

    Parameters
    ----------
    seed : int
        Seeds splits and training.
    jobs, threads : int
        How many scans or folds are worked on at once (by default, one per core), and the threads of each.
    scheduler : str
        The address of a Dask scheduler.
    device : str
        "auto", "cpu", "cuda" or "cuda:N".
    cache : Path
        Where finished work is kept; by default, in the user's cache folder.
    preset : str
        "paper" gives the models as they were published.
    progress : bool
        Whether progress is shown.
    outcome : str
        A numeric column to predict, in place of the diagnosis.
    time, event, horizon : str, str, numbers
        Or the columns of a time and of its event (0 censored, 1 the event, 2 a competing one), and the times by which
        its risk is wanted.
    folds, repeats : int
        The folds of cross-validation, and how often they are drawn.
    holdout, leave_site_out : bool
        In place of those folds: a 60/20/20 split, or one fold per site.
    adjust, infer_sites : bool
        Whether to adjust for the confounders, and for clusters of similar scans.
    find_scanners : bool
        Whether, with no sites recorded, groups of T1 scans with clearly different textures are adjusted for.
    cognitive_tests : str
        "use" or "omit" them, or "compare": use them, and also train without them for the audit.
    permutations : int
        How often the primary pipeline is refitted to shuffled labels.
    explain : bool
        Whether an evaluation explains the scans. Fields are always explained.
    decision : str
        "most-probable", or "balanced" to count a rare class as much as a common one.
    allow_shift : list of str
        The columns of a new cohort that may differ as a whole from the training ones.
    columns : dict
        The table's own name for each of ours: `{"diagnosis": "DX"}`.
    blocks : dict
        Patterns of column names by block: `{"csf": ["abeta*", "*tau"]}`.
    tables, external_tables : dict
        Files or DataFrames to join to the cohort and to an external one, by block: `{"fs": ["aseg.tsv", "lh.tsv"]}`.
    series_layout : str
        "auto", "time-by-region" or "region-by-time".
    atlas : str, list or dict
        Names the regions: "aal", an image of labels, a file or list of names, or a mapping of names to labels.
    max_missing_regions : float
        The share of regions past which a series is left out.
    default_method : str
        The network that HGNN, MediAD and a bare `svm` read where no method is named.
    visual_input : str
        The column that volumes come from: "t1w", or "bold" for each voxel's standard deviation over time.
    preprocessing : Preprocessing
        How raw scans are prepared.
    llm, llm_url, llm_prompt : str, str, Path
        The language model that writes summaries, its server, and a file with a prompt of your own.
    llm_timeout, llm_retries : float, int
        The seconds to wait for that server, and how often to try again.
    allow_remote_llm : bool
        Whether records may be sent to a server that is not on this machine.
    estimators : dict
        Constructor arguments by method or model name: `{"hgnn": {"pool_ratio": 0.5}}`. In a TOML file each is a
        section of its own, such as `[hgnn]`.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, arbitrary_types_allowed=True)

    seed: Annotated[NonNegativeInt, Field(lt=2**31)] = 0
    jobs: PositiveInt | None = None
    threads: PositiveInt = 1
    scheduler: str | None = None
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d{1,2})?)$")] = "auto"
    cache: Path | None = None
    preset: Literal["default", "paper"] = "default"
    progress: bool = True

    outcome: str | None = None
    time: str | None = None
    event: str | None = None
    horizon: Annotated[tuple[Horizon, ...], Field(max_length=20)] = ()

    folds: Annotated[int, Field(ge=2)] = 5
    repeats: PositiveInt = 1
    holdout: bool = False
    leave_site_out: bool = False
    adjust: bool = True
    infer_sites: bool = False
    find_scanners: bool = True
    cognitive_tests: Literal["compare", "use", "omit"] = "compare"
    permutations: Annotated[int, Field(ge=0, le=10_000)] = 0
    explain: bool = True
    decision: Literal["most-probable", "balanced"] = "most-probable"
    allow_shift: list[str] = []

    columns: dict[str, str] = {}
    blocks: dict[str, list[str]] = {}
    tables: dict[str, list[TableSource]] = Field({}, repr=False)
    external_tables: dict[str, list[TableSource]] = Field({}, repr=False)
    series_layout: Literal["auto", "time-by-region", "region-by-time"] = "auto"
    atlas: str | list[str] | dict[str, PositiveInt] | None = None
    max_missing_regions: Annotated[float, Field(ge=0, le=0.5)] = 0.1
    default_method: Literal["tangent", "braingan", "braingan-cohort", "pearson", "partial"] = "tangent"
    visual_input: Literal["t1w", "bold"] = "t1w"
    preprocessing: Preprocessing = Preprocessing()

    llm: str | None = None
    llm_url: str | None = None
    llm_prompt: Path | None = None
    llm_timeout: PositiveFloat = 120
    llm_retries: NonNegativeInt = 4
    allow_remote_llm: bool = False

    estimators: dict[str, dict[str, Any]] = {}

    @model_validator(mode="before")
    @classmethod
    def _with_one_atlas(cls, values: Any) -> Any:
        """An image that names the regions of series is also the one by which series are made from scans."""
        if not isinstance(values, dict) or values.get("atlas") is None:
            return values
        atlas, section = _located(values["atlas"], Path()), values.get("preprocessing", {})
        if is_label_image(atlas) and isinstance(section, Preprocessing):
            values = values | {"preprocessing": section.overridden_by(Preprocessing(atlas=atlas))}
        elif is_label_image(atlas) and isinstance(section, dict):
            values = values | {"preprocessing": section | {"atlas": atlas}}
        return values | {"atlas": atlas}

    @field_validator("atlas", mode="wrap")
    @classmethod
    def _with_one_complaint(cls, atlas: Any, validate: Callable[[Any], Any]) -> Any:
        try:
            return validate(atlas)
        except ValidationError:
            raise ValueError('give "aal", a file, a list of names, or a table of names and their labels') from None

    @field_validator("horizon", mode="before")
    @classmethod
    def _horizons(cls, horizon: Any) -> Any:
        return horizon.split(",") if isinstance(horizon, str) else [horizon] if isinstance(horizon, Real) else horizon

    @field_validator("horizon")
    @classmethod
    def _in_order(cls, horizons: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted(set(horizons)))

    @property
    def names_an_outcome(self) -> bool:
        """Whether something other than the diagnosis is predicted. Options that do not fit together are refused."""
        if self.outcome and (self.time or self.event or self.horizon):
            raise InputError("--outcome predicts a number. For the time to an event, give --time and --event instead.")
        if (self.time or self.event or self.horizon) and not (self.time and self.event):
            raise InputError("The time to an event needs both --time and --event, each the name of a column.")
        return bool(self.time) or (self.outcome or "diagnosis").casefold() != "diagnosis"

    def with_options(self, **options: Any) -> "Settings":
        """A copy with those `options` that are not None, checked as any setting is."""
        given = {name: value for name, value in options.items() if value is not None}
        checked = Settings.load(**given)
        return self.model_copy(update={name: getattr(checked, name) for name in given})

    @field_validator("blocks", mode="before")
    @classmethod
    def _patterns_by_block(cls, blocks: Any) -> Any:
        return _by_block(blocks.items()) if isinstance(blocks, dict) else blocks

    @field_validator("tables", "external_tables", mode="before")
    @classmethod
    def _tables_by_block(cls, tables: Any) -> Any:
        return _located_tables(tables, Path())

    @field_serializer("tables", "external_tables", when_used="json")
    def _without_frames(self, tables: dict[str, list[TableSource]]) -> dict[str, list[str]]:
        return {
            block: [str(each) if isinstance(each, Path) else UNSTORED for each in sources]
            for block, sources in tables.items()
        }

    def deciding_results(self) -> dict[str, Any]:
        """As plain data, less those that only say where and how fast the work is done."""
        return self.model_dump(mode="json", exclude={"cache", "jobs", "scheduler", "progress", "llm_prompt"})

    @classmethod
    def load(cls, config: str | Path | None = None, **overrides: Any) -> "Settings":
        """Read the TOML file `config`, if one is given. `overrides` other than None win over it."""
        values = _read_toml(Path(config)) if config else {}
        values |= {name: value for name, value in overrides.items() if value is not None}
        try:
            return cls(**values)
        except ValidationError as error:
            raise reworded(error, f"{config}: setting " if config else "Setting ", cls) from None


def is_label_image(atlas: object) -> bool:
    """Whether the setting `atlas` is AAL or another image, and not only names."""
    return isinstance(atlas, str) and not atlas.lower().endswith(_NAME_TABLES)


def _located(atlas: Any, folder: Path) -> Any:
    """An atlas's file as an absolute path. Text with commas that is no file's name is a list of names."""
    if not isinstance(atlas, str | Path):
        return atlas
    if str(atlas).casefold() == AAL:
        return AAL
    path = (folder / Path(atlas).expanduser()).absolute()
    if isinstance(atlas, str) and "," in atlas and not os.path.lexists(path):
        return [name.strip() for name in atlas.split(",")]
    return str(path)


def _by_block(pairs: Iterable[tuple[Any, Any]]) -> dict[str, list[Any]]:
    """Each pair has a block's name, in any letter case, and one item or several."""
    found: dict[str, list[Any]] = {}
    for block, items in pairs:
        found.setdefault(str(block).strip().lower(), []).extend(items if isinstance(items, list | tuple) else [items])
    return found


def _located_tables(tables: Any, folder: Path) -> dict[str, list[Any]]:
    """From a mapping, or from texts such as `csf=panel.csv`. Files become absolute paths."""
    if isinstance(tables, dict):
        pairs = list(tables.items())
    elif isinstance(tables, list | tuple) and all(re.fullmatch(r"[^=]+=.+", str(each)) for each in tables):
        pairs = [tuple(each.split("=", 1)) for each in tables]
    else:
        raise ValueError("give each table with the name of its block, as in csf=panel.csv")
    located = _by_block(pairs)
    for block, sources in located.items():
        if not block or not sources or not all(isinstance(each, str | os.PathLike | pd.DataFrame) for each in sources):
            raise ValueError("give each block a name, and one or more files or DataFrames")
        located[block] = [
            each if isinstance(each, pd.DataFrame) else (folder / Path(each).expanduser()).absolute()
            for each in sources
        ]
    return located


def reworded(error: ValidationError, prefix: str, model: type[BaseModel]) -> InputError:
    """pydantic's findings as our own; a name that does not exist is answered with those that do."""
    problems = []
    for finding in error.errors():
        place = prefix + ".".join(map(str, finding["loc"]))
        if finding["type"] == "extra_forbidden":
            known = Preprocessing if finding["loc"][:-1] == ("preprocessing",) else model
            problems.append(f"{place} does not exist. Choose from: {', '.join(known.model_fields)}.")
        else:
            problems.append(f"{place} is {finding['input']!r}. {finding['msg']}.")
    return InputError(*problems)


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(read_text(path))
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{path}: cannot read this config file as TOML ({error}).") from None
    sections = [name for name in values if isinstance(values[name], dict) and name not in Settings.model_fields]
    for name in ("cache", "llm_prompt"):
        if isinstance(values.get(name), str):
            values[name] = path.parent / Path(values[name]).expanduser()
    for section in (values, values.get("preprocessing")):
        if isinstance(section, dict) and "atlas" in section:
            section["atlas"] = _located(section["atlas"], path.parent)
        if isinstance(section, dict) and isinstance(section.get("anatomy_atlas"), str):
            section["anatomy_atlas"] = str((path.parent / Path(section["anatomy_atlas"]).expanduser()).absolute())
    for name in ("tables", "external_tables"):
        if name in values:
            try:
                values[name] = _located_tables(values[name], path.parent)
            except ValueError as error:
                raise InputError(f"{path}: setting {name}: {error}.") from None
    estimators = {name: values.pop(name) for name in sections}
    return {"estimators": estimators, **values}
