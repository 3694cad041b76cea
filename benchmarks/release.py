"""Install a wheel, and the last commit by its git URL, each into a fresh environment, and time `neurocause demo` there.

python benchmarks/release.py [wheel|git]
"""

import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from common import ROOT, timed

if __name__ == "__main__":
    for kind in sys.argv[1:] or ["wheel", "git"]:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            venv.create(folder / "env", with_pip=True)
            pip, source = [folder / "env" / "bin" / "pip", "--quiet"], f"git+{ROOT.as_uri()}"
            if kind == "wheel":
                subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
                source = str(next(folder.glob("*.whl")))
            subprocess.run(
                [*pip, "install", "--no-compile", "--constraint", ROOT / "constraints.txt", source], check=True
            )
            demo = ["env", "-C", name, "-u", "PYTHONPATH", "env/bin/neurocause", "demo", "--cache", "cache"]
            seconds, size = timed(demo), (folder / "neurocause-demo" / "report.html").stat().st_size
            print(f"{kind}: demo in {seconds:.0f} s, report of {size} bytes")
