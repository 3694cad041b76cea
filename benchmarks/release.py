"""Install a wheel, and the last commit by its git URL, each into a fresh environment, and run the demo there.

python benchmarks/release.py [wheel|git]

The two share a cache, so only the first time is that of a whole demo.
"""

import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from common import ROOT, timed


def installed_demo(kind: str, folder: Path) -> str:
    venv.create(folder / kind, with_pip=True)
    pip, source = [folder / kind / "bin" / "pip", "--quiet"], f"git+{ROOT.as_uri()}"
    if kind == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
        source = str(next(folder.glob("*.whl")))
    subprocess.run([*pip, "install", "--constraint", ROOT / "constraints.txt", source], check=True)
    outside = ["env", "-C", str(folder), "-u", "PYTHONPATH"]
    seconds = timed([*outside, f"{kind}/bin/neurocause", "demo", "--out", f"{kind}-demo", "--cache", "cache"])
    return f"{kind}: the demo took {seconds:.0f} s and wrote {len(list((folder / f'{kind}-demo').rglob('*.*')))} files"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        for chosen in sys.argv[1:] or ["wheel", "git"]:
            print(installed_demo(chosen, Path(name)), flush=True)
