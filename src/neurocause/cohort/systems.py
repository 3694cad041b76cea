"""The lobe or network that a region's name implies."""

import re
from collections.abc import Sequence

OTHER = "other"
_MIN_KNOWN = 0.7  # the share of the regions; with fewer, the names are of some other atlas

# For the names of AAL, Harvard-Oxford and Desikan-Killiany, in lower case and without separators. The first match wins.
_LOBES = {
    "cerebellum": "cerebel|vermis",
    "subcortical": "caudate|putamen|pallidum|thalam|accumbens|brainstem|ventraldc",
    "limbic": "cingul|hippocamp|amygdala|entorhinal|subcallosal",
    "insula": "insula",
    "frontal": "frontal|precentral|paracentral|rolandic|suppmotor|juxtapositional|centralopercul|olfactory|rectus"
    "|pars(opercularis|orbitalis|triangularis)",
    "parietal": "parietal|postcentral|supramarginal|angular|precune",
    "temporal": "temporal|heschl|planum|bankssts|(?<!occipital)fusiform",
    "occipital": "occipital|calcarine|cune(us|al)|lingual",
}
# Schaefer's names hold Yeo's networks. The 17 are named as parts of the seven, all but TempPar.
_NETWORKS = {
    "Vis": "visual",
    "SomMot": "somatomotor",
    "DorsAttn": "dorsal attention",
    "SalVentAttn": "ventral attention",
    "Limbic": "limbic",
    "Cont": "control",
    "Default": "default",
    "TempPar": "temporoparietal",
}
_SCHAEFER = re.compile(rf"(?:^|[LR]H_)({'|'.join(_NETWORKS)})(?:[ABC]|Cent|Peri)?(?:_|$)")


def named_systems(regions: Sequence[str]) -> dict[str, str]:
    """The network of each of the `regions`, or else its lobe. It is empty if the names mostly say neither."""
    for system_of in (_network, _lobe):
        systems = {region: system_of(region) for region in regions}
        known = [system for system in systems.values() if system != OTHER]
        if len(known) >= _MIN_KNOWN * len(regions) and len(set(known)) > 1:
            return systems
    return {}


def _network(region: str) -> str:
    if found := _SCHAEFER.search(region):
        return _NETWORKS[found[1]]
    lobe = _lobe(region)  # Schaefer's parcels are often joined by these
    return lobe if lobe in ("subcortical", "cerebellum") else OTHER


def _lobe(region: str) -> str:
    key = re.sub(r"[\W_]+", "", region.casefold())
    return next((lobe for lobe, pattern in _LOBES.items() if re.search(pattern, key)), OTHER)
