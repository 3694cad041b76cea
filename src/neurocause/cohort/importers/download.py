"""OASIS-1 and ABIDE I through nilearn's fetchers, which keep what they have fetched."""

from dataclasses import dataclass
from pathlib import Path

from neurocause.cohort.importers.abide import DEFAULT_ATLAS
from neurocause.cohort.importers.options import Options
from neurocause.errors import InputError

TERMS = {
    "oasis": (
        "OASIS-1 (Marcus et al. 2007) comes with a data use agreement: https://sites.wustl.edu/oasisbrains/. "
        "Downloading the data accepts it. It includes how to acknowledge OASIS in a publication."
    ),
    "abide": (
        "ABIDE I (Di Martino et al. 2014), as preprocessed by the Preprocessed Connectomes Project (Craddock et "
        "al. 2013), is for non-commercial research only, under CC BY-NC-SA: "
        "http://preprocessed-connectomes-project.org/abide/. Credit both in a publication."
    ),
}
_ABIDE_ATLASES = ("aal", "cc200", "cc400", "dosenbach160", "ez", "ho", "tt")


@dataclass(frozen=True)
class Download:
    table: Path
    images: Path
    agreement: Path | None = None


def download(kind: str, folder: Path | None, options: Options) -> Download:
    """Into `folder`, or else nilearn's own."""
    from nilearn import datasets  # slow to load, and needed only here

    atlas = (options.atlas or DEFAULT_ATLAS).lower()
    if atlas not in _ABIDE_ATLASES:
        raise InputError(f"ABIDE has no atlas {atlas}. Choose --atlas from: {', '.join(_ABIDE_ATLASES)}.")
    try:
        if kind == "oasis":
            agreement = Path(datasets.fetch_oasis_vbm(data_dir=folder).data_usage_agreement)
            return Download(agreement.with_name("oasis_cross-sectional.csv"), agreement.parent, agreement)
        datasets.fetch_abide_pcp(
            data_dir=folder, derivatives=[f"rois_{atlas}"], quality_checked=not options.keep_failed
        )
    except (OSError, ValueError) as error:
        raise InputError(
            f"The download failed ({' '.join(str(error).split())[:200]}). Run the command again to resume it. "
            "Without a network, copy a nilearn_data folder from another machine and name it as SOURCE."
        ) from None
    # This fetcher returns the series' numbers but not their paths.
    root = next(path for parent in datasets.get_data_dirs(folder) if (path := Path(parent, "ABIDE_pcp")).is_dir())
    return Download(root / "Phenotypic_V1_0b_preprocessed1.csv", root / "cpac" / "nofilt_noglobal")
