"""The atlas by which a T1's regions are measured: one that the user names, or CerebrA (Manera et al. 2020)."""

import re
import tempfile
import urllib.request
from collections import Counter
from dataclasses import replace
from http.client import HTTPException
from pathlib import Path

from neurocause.cohort.formats.atlas import Atlas, read_atlas
from neurocause.errors import InputError, some
from neurocause.files import atomic

TOTALS = ("icv", "grey", "white", "csf")
CEREBRA_FILE = "tpl-MNI152NLin2009cSym_res-1_atlas-CerebrA_dseg.nii.gz"
CEREBRA_URL = f"https://templateflow.s3.amazonaws.com/tpl-MNI152NLin2009cSym/{CEREBRA_FILE}"
NO_ATLAS = (
    "Regional volumes and labels were skipped, since the CerebrA atlas could not be downloaded. Fetch "
    f"{CEREBRA_URL} on a machine with a network, and name the file as anatomy_atlas under [preprocessing] in a config "
    "file."
)
_PATIENCE_SECONDS = 15
# Labels 1 to 51 are these on the right, and 52 to 102 the same on the left.
_CEREBRA = """
    rostral_middle_frontal vermal_lobules_vi_vii inferior_temporal accumbens_area inferior_lateral_ventricle
    pericalcarine lateral_orbitofrontal rostral_anterior_cingulate superior_parietal inferior_parietal brainstem
    lingual postcentral transverse_temporal medial_orbitofrontal paracentral optic_chiasm parahippocampal amygdala
    vermal_lobules_viii_x putamen pars_triangularis insula fusiform basal_forebrain ventral_diencephalon pallidum
    middle_temporal third_ventricle caudal_anterior_cingulate precuneus pars_opercularis isthmus_cingulate
    lateral_occipital precentral entorhinal fourth_ventricle superior_frontal cerebellum_white_matter thalamus
    lateral_ventricle caudal_middle_frontal cuneus pars_orbitalis superior_temporal cerebellum_gray_matter
    posterior_cingulate hippocampus caudate vermal_lobules_i_v supramarginal
"""
_CEREBRA_NAMES = [f"{region}_{side}" for side in ("right", "left") for region in _CEREBRA.split()]
_SIDES = {"l": "left", "lh": "left", "left": "left", "r": "right", "rh": "right", "right": "right"}


def read_anatomy_atlas(path: Path) -> Atlas:
    """Its regions are named as columns are, with the side last: `hippocampus_left`."""
    atlas = read_atlas(path)
    is_unnamed = atlas.names == [str(code) for code in atlas.codes]
    if is_unnamed and "cerebra" in path.name.casefold() and len(atlas.codes) == atlas.codes[-1] == len(_CEREBRA_NAMES):
        return replace(atlas, names=_CEREBRA_NAMES)
    names = [_column_name(name) for name in atlas.names]
    if alike := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{path}: several of its regions are called {some(alike)}. Give each its own name.")
    return replace(atlas, names=names)


def fetch_cerebra() -> Atlas | None:
    """From nilearn's data folder, into which it is downloaded the first time. None if that cannot be done."""
    from nilearn import datasets  # it takes seconds to import

    places = [Path(folder) / "cerebra" / CEREBRA_FILE for folder in datasets.get_data_dirs()]
    if found := next((place for place in places if place.is_file()), None):
        return read_anatomy_atlas(found)
    try:
        content = _download(CEREBRA_URL)
        with tempfile.TemporaryDirectory() as folder:  # a proxy's page of refusal must not be kept as the atlas
            Path(folder, CEREBRA_FILE).write_bytes(content)
            atlas = read_anatomy_atlas(Path(folder, CEREBRA_FILE))
        places[0].parent.mkdir(parents=True, exist_ok=True)
        with atomic(places[0]) as draft:
            draft.write_bytes(content)
    except (OSError, HTTPException, InputError):
        return None
    return atlas


def _download(url: str) -> bytes:
    with urllib.request.urlopen(url, timeout=_PATIENCE_SECONDS) as reply:
        return bytes(reply.read())


def _column_name(name: str) -> str:
    words = re.findall(r"[^\W_]+", name.casefold().removeprefix("ctx-"))
    if len(words) > 1 and words[-1] in _SIDES:
        words[-1] = _SIDES[words[-1]]
    elif len(words) > 1 and words[0] in _SIDES:
        words = [*words[1:], _SIDES[words[0]]]
    key = "_".join(words)
    return f"region_{key}" if key in TOTALS or not key[:1].isalpha() else key
