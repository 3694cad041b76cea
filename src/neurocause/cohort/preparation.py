"""How a column of scans was made. A cohort records it, a model carries it, and new scans must agree with it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from neurocause.cohort.descriptions import descriptions_path
from neurocause.cohort.formats.anatomy_atlas import read_anatomy_atlas
from neurocause.cohort.formats.atlas import Atlas, read_atlas
from neurocause.errors import InputError
from neurocause.scan_settings import BOLD_STEPS, Preprocessing

# Raise this when a change to imaging/ makes its results unfit for the models of earlier releases.
VERSION = 1
KEY = "Preprocessing"
ATLAS_FILES = {"timeseries": "atlas.nii.gz", "t1w": "anatomy_atlas.nii.gz"}
RAW, FMRIPREP, ALIGNED, SUPPLIED = "raw", "fmriprep", "aligned", "supplied"
ROUTES = {
    RAW: "raw scans",
    FMRIPREP: "fMRIPrep output",
    ALIGNED: "scans already in MNI space",
    SUPPLIED: "files that other software prepared",
}


@dataclass(frozen=True)
class Preparation:
    """`routes` are what the column was made from. Until it is fetched, the default atlas is None."""

    routes: list[str]
    settings: Preprocessing
    atlas: Atlas | None = None
    version: int = VERSION

    @property
    def sources(self) -> str:
        return " and ".join(ROUTES[route] for route in self.routes)

    def record(self, column: str) -> dict[str, Any]:
        """For the `column`'s entry in the JSON file."""
        atlas = {"Atlas": ATLAS_FILES[column], "AtlasDigest": self.atlas.digest} if self.atlas else {}
        return {"Version": self.version, "Routes": self.routes, "Settings": self.settings.model_dump(), **atlas}


def read_record(table: Path, column: str, entry: Any) -> Preparation | None:
    """What `preprocess` wrote about a column, if it made it."""
    if not isinstance(entry, dict) or KEY not in entry:
        return None
    record, described = entry[KEY], descriptions_path(table)
    try:
        # A record that does not mention the warp was made without one.
        routes, settings = sorted(record["Routes"]), Preprocessing(**{"warp": False, **record["Settings"]})
        path, version = described.parent / record["Atlas"] if "Atlas" in record else None, int(record["Version"])
        is_whole = routes and set(routes) <= set(ROUTES)
    except (KeyError, TypeError, ValueError):
        is_whole = False
    place = f"{described}: {column}.{KEY}"
    if not is_whole:
        raise InputError(f"{place} is not as `neurocause preprocess` writes it. Run that again, or remove the key.")
    if path and not path.is_file():
        raise InputError(f"{place} names the atlas {path}, which is missing. Copy it along with the JSON file.")
    atlas = read_atlas(path) if path else None
    if atlas and atlas.digest != record.get("AtlasDigest"):
        raise InputError(f"{place}: {path} is not the atlas that made this column. Run `neurocause preprocess` again.")
    return Preparation(routes, settings, atlas, version)


def intended(column: str, routes: set[str], asked: Preprocessing, earlier: Preparation | None) -> Preparation:
    """How waiting scans will be made: as `earlier` ones were, apart from what is asked for explicitly."""
    settings = earlier.settings.overridden_by(asked) if earlier else asked
    atlas = None
    if column == "timeseries":
        atlas = read_atlas(Path(asked.atlas).expanduser()) if asked.atlas else earlier.atlas if earlier else None
    if column == "t1w" and settings.warp:
        named = asked.anatomy_atlas
        atlas = read_anatomy_atlas(Path(named).expanduser()) if named else earlier.atlas if earlier else None
    # A path means nothing on another machine, and a model must not pass on the waiver.
    settings = settings.model_copy(update={"atlas": None, "anatomy_atlas": None, "allow_mismatch": False})
    return Preparation(sorted(routes), settings, atlas)


def joined(new: Preparation, ready: Preparation | None) -> Preparation:
    """For a column in which some rows were ready."""
    return replace(new, routes=sorted({*new.routes, *(ready.routes if ready else [SUPPLIED])}))


def differences(column: str, here: Preparation | None, there: Preparation | None) -> list[str]:
    """How the scans `here` are unlike those `there`. None stands for files that other software prepared."""
    here, there = (each or Preparation([SUPPLIED], Preprocessing()) for each in (here, there))
    if not set(here.routes) <= set(there.routes):
        return [f"they come from {here.sources}, not from {there.sources}"]
    if here.routes == [SUPPLIED]:
        return []
    found = []
    if here.version != there.version:
        found.append(f"the preprocessing is version {here.version}, not {there.version}")
    if here.atlas and there.atlas and here.atlas.digest != there.atlas.digest:
        found.append("the atlas is another one")
    steps = {"t1w": (), "bold": BOLD_STEPS, "timeseries": (*BOLD_STEPS, "min_region_coverage")}[column]
    if column != "t1w" and RAW in here.routes:  # the aligned T1 itself is the same with a warp as without
        steps = (*steps, "warp")
    pairs = {name: (getattr(here.settings, name), getattr(there.settings, name)) for name in steps}
    return found + [f"{name} is {ours}, not {theirs}" for name, (ours, theirs) in pairs.items() if ours != theirs]
