"""A brain map as slices that a reader pages through, with its regions named on them."""

import base64
import io
from typing import Any

import numpy as np
from matplotlib.image import imsave

from neurocause.imaging.grid import BRAIN_LEVEL
from neurocause.report.brain_figures import SIGNED_COLOURS, BrainMap
from neurocause.report.words import number

_SLICES, _NAMES_PER_SLICE = 12, 6
_WORTH_A_NAME = 0.45  # of the largest value, where faint ones are drawn too
_LINE = 0.06  # of a slice's height: names on one side that lie closer would overlap


def brain_pages(shown: BrainMap) -> dict[str, Any]:
    """What the template `pager` takes. It opens at the peak."""
    axis = 2 if shown.thin_axis is None else shown.thin_axis
    others = tuple(other for other in range(3) if other != axis)
    areas, strongest = (shown.brain > BRAIN_LEVEL).sum(axis=others), np.abs(shown.values).max(axis=others)
    levels = np.flatnonzero((areas > 0.1 * areas.max()) | (strongest > max(shown.faint, 1e-9) * shown.limit))
    # Of each stretch, the slice with the most to show, so that no peak falls between two.
    stretches = np.array_split(levels, min(_SLICES, len(levels)))
    chosen = [int(own[strongest[own].argmax()] if strongest[own].any() else own[len(own) // 2]) for own in stretches]
    return {
        "slices": [
            {
                "button": f"{shown.millimetres(axis, position):z.0f}",
                "title": shown.cut_name(axis, position),
                "uri": _jpeg(shown.picture(axis, position)),
                "names": _names(shown, axis, position),
                "is_open": position == chosen[int(strongest[chosen].argmax())],
            }
            for position in chosen
        ],
        "sides": "back – front" if axis == 0 else "left – right",
        "label": shown.label,
        "limit": number(shown.limit),
        "colours": ", ".join(SIGNED_COLOURS),
        "is_named": shown.regions is not None,
    }


def _names(shown: BrainMap, axis: int, position: int) -> list[dict[str, Any]]:
    """The strongest regions in a slice, each with its peak's place in percent from the left and the top."""
    if shown.regions is None:
        return []
    labels, values = (shown.plane(each, axis, position) for each in (shown.regions[0], shown.values))
    sizes = np.where(labels > 0, np.abs(values) / shown.limit, 0)
    found: list[dict[str, Any]] = []
    while len(found) < _NAMES_PER_SLICE and sizes.max() > (_WORTH_A_NAME if shown.faint else 0):
        place = np.unravel_index(sizes.argmax(), sizes.shape)
        top, left = 100 * (np.array(place) + 0.5) / sizes.shape
        if all(abs(top - other["top"]) > 100 * _LINE or (left < 50) != (other["left"] < 50) for other in found):
            name = shown.regions[1][labels[place] - 1].replace("_", " ")
            found.append({"name": name, "left": round(left, 1), "top": round(top, 1)})
        sizes[labels == labels[place]] = 0
    return found


def _jpeg(picture: np.ndarray) -> str:
    imsave(file := io.BytesIO(), picture.clip(0, 1), format="jpeg", pil_kwargs={"quality": 90, "subsampling": 0})
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
