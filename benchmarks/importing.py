"""Time and memory of importing a NACC table of 200,000 made-up visits and 1,000 columns, on one core.

Also how soon a table over the row limit is refused. Each case runs in a process of its own, start-up included.
"""

import io
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
from common import show

from neurocause.cohort.formats.rows import MAX_ROWS
from neurocause.cohort.importers import nacc
from neurocause.cohort.importers.vocabulary import FIELDS

PEOPLE, VISITS, COLUMNS, SCANS = 50_000, 4, 1000, 10_000
_DISTINCT_RECORDS = 2000
_IMPORT = """
from neurocause.study.importing import import_cohort
print(len(import_cohort("nacc", {source!r}, {out!r}, visits={visits!r}).rows), "rows")
"""
_REFUSE = """
from neurocause import InputError, load_cohort
try:
    print(load_cohort({table!r}))
except InputError as error:
    print("refused" if "more rows than the limit" in str(error) else error)
"""


def write_nacc(folder: Path) -> Path:
    random = np.random.default_rng(0)
    choices = {
        name: [*np.arange(FIELDS[field].limits[0], FIELDS[field].limits[1] + 1), *missing, -4]
        for field, (name, missing) in nacc.NUMBERS.items()
    }
    for variables in nacc.CATEGORIES.values():
        choices |= {name: [*map(int, "|".join(codes).split("|")), -4] for name, codes in variables.items()}
    choices |= {name: [0, 1, 2, 3, 8] for name in nacc.FAQ_ITEMS}
    choices |= {"naccudsd": [1, 2, 3, 4], "naccalzd": [0, 1], "naccadc": range(100, 140), "formver": [2, 3, 4]}
    keys = ["naccid", "naccvnum", "visityr", "visitmo", "visitday"]
    choices |= {f"other{n}": [-4, -4, -4, 0, 1, 88, 888] for n in range(COLUMNS - len(keys) - len(choices))}
    cells = np.column_stack(
        [np.char.mod("%g", np.array(v))[random.integers(len(v), size=_DISTINCT_RECORDS)] for v in choices.values()]
    )
    records = [",".join(row) for row in cells.tolist()]
    with (table := folder / "investigator_nacc.csv").open("w") as file:
        print(",".join([*keys, *choices]).upper(), file=file)
        for row, record in enumerate(random.integers(_DISTINCT_RECORDS, size=PEOPLE * VISITS)):
            person, visit = divmod(row, VISITS)
            print(f"NACC{person:06d},{visit + 1},{2015 + visit},{person % 12 + 1},15,{records[record]}", file=file)
    scans = (f"NACC{person:06d},2016,6,1,mri{person}.zip\n" for person in range(SCANS))
    (folder / "investigator_mri_nacc.csv").write_text("NACCID,MRIYR,MRIMO,MRIDY,NACCMRFI\n" + "".join(scans))
    return table


def write_overlong(folder: Path) -> list[Path]:
    text, workbook = folder / "long.csv", folder / "long.xlsx"
    text.write_text("participant_id,age\n" + "".join(f"{n},70\n" for n in range(MAX_ROWS + 1)))
    book = openpyxl.Workbook()
    book.active.append(["participant_id", "age"])
    book.save(small := io.BytesIO())
    rows = "".join(f'<row r="{n}"><c><v>{n}</v></c><c><v>70</v></c></row>' for n in range(2, MAX_ROWS + 3)).encode()
    with zipfile.ZipFile(small) as source, zipfile.ZipFile(workbook, "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"</sheetData>", rows + b"</sheetData>"), compresslevel=1)
    return [text, workbook]


def measure(code: str) -> dict[str, object]:
    # A child's ru_maxrss starts at its parent's, so the child reads its own peak (on Linux).
    peak = "print([line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line][0])"
    before, started = os.times(), time.perf_counter()
    output = subprocess.run([sys.executable, "-c", code + peak], check=True, stdout=subprocess.PIPE, text=True).stdout
    wall, after = time.perf_counter() - started, os.times()
    result, kilobytes = output.splitlines()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return {"result": result, "wall s": wall, "CPU s": cpu, "peak GB": int(kilobytes) * 1024 / 1e9}


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        (source := Path(name, "nacc")).mkdir()
        table = write_nacc(source)
        cases = {
            "every visit": _IMPORT.format(source=str(table), out=f"{name}/all", visits="all"),
            f"paired with {SCANS:,} listed scans": _IMPORT.format(
                source=str(source), out=f"{name}/mri", visits="first"
            ),
            **{f"over the row limit, {p.suffix}": _REFUSE.format(table=str(p)) for p in write_overlong(Path(name))},
        }
        title = f"NACC, {PEOPLE * VISITS:,} rows × {COLUMNS:,} columns ({table.stat().st_size / 1e6:.0f} MB)"
        show(title, pd.DataFrame({case: measure(code) for case, code in cases.items()}).T, digits=2)


if __name__ == "__main__":
    main()
