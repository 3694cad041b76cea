"""Made-up people in the layouts that ADNI and NACC document."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import SimpleITK

from neurocause import import_cohort, load_cohort
from neurocause.evaluation.questions import table_questions


def table(path, text):
    """From lines of comma-separated cells, indented for reading."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(line.strip() + "\n" for line in text.strip().splitlines()))
    return path


def frame(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(rows, dtype=object).to_csv(path, index=False)
    return path


def touch(path, content=b""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def dataset(root, files):
    """Text is tab-separated where it has commas; a dict is JSON."""
    for name, content in files.items():
        touch(root / name, (json.dumps(content) if isinstance(content, dict) else content.replace(",", "\t")).encode())
    return root


class Imported:
    """What an import wrote, read back from its files as text."""

    def __init__(self, kind, source, out, **options):
        self.result = import_cohort(kind, source, out, **options)
        self.table, self.remarks = self.result.table, "\n".join(self.result.remarks)
        self.rows, self.excluded = (
            pd.read_csv(out / name, sep="\t", dtype=str, keep_default_na=False)
            for name in ("participants.tsv", "excluded.tsv")
        )
        self.described = json.loads((out / "participants.json").read_text())
        if kind != "bids":  # whose columns are the user's own
            assert not table_questions(load_cohort(self.table, scans=[]))

    def cells(self, *columns):
        return [",".join(row) for row in self.rows[list(columns)].to_numpy()]

    def why(self, participant):
        return " / ".join(self.excluded.loc[self.excluded["participant_id"] == participant, "reason"])


def merged_visit(rid, code="bl", date="2011-03-15", dx="CN", **cells):
    return {
        "RID": rid,
        "COLPROT": "ADNI2",
        "PTID": f"002_S_{rid:04d}",
        "SITE": 2,
        "VISCODE": code,
        "EXAMDATE": date,
        "DX_bl": "CN",
        "AGE": 70.0,
        "Years_bl": round((pd.Timestamp(date) - pd.Timestamp("2011-03-15")).days / 365.25, 4),
        "PTGENDER": "Female",
        "MMSE": 29,
        "DX": dx,
    } | cells


def ida_scan(root, rid, date, image, description="MPRAGE"):
    ptid = f"002_S_{rid:04d}"
    name = f"ADNI_{ptid}_MR_{description}_Br_20200101120000000_S1_I{image}.nii"
    return touch(root / "ADNI" / ptid / description / f"{date}_10_00_00.0" / f"I{image}" / name)


def uds_visit(number, visit=1, date="2015-03-15", status=1, **cells):
    year, month, day = map(int, date.split("-"))
    return {
        "NACCID": f"NACC{number:06d}",
        "NACCADC": 2,
        "FORMVER": 3,
        "VISITMO": month,
        "VISITDAY": day,
        "VISITYR": year,
        "NACCVNUM": visit,
        "NACCAGE": 69 + visit,
        "NACCUDSD": status,
        "NACCALZD": 8 if status == 1 else 1,
    } | cells


def mri_row(number, date, name, **cells):
    year, month, day = map(int, date.split("-"))
    return {"NACCID": f"NACC{number:06d}", "MRIMO": month, "MRIDY": day, "MRIYR": year, "NACCMRFI": name} | cells


def zipped(path, members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return touch(path, buffer.getvalue())


def dicom(path, description, series=1, maker="Philips Medical Systems", tesla="1.494"):
    image = SimpleITK.GetImageFromArray(np.ones((1, 4, 4), dtype=np.int16))
    tags = {"0008|0060": "MR", "0008|103e": description, "0008|0070": maker, "0018|0087": tesla}
    for tag, value in (tags | {"0020|000d": "1.2.3", "0020|000e": f"1.2.3.{series}"}).items():
        image.SetMetaData(tag, value)
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = SimpleITK.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    writer.SetFileName(str(path))
    writer.Execute(image)
    return path.read_bytes()
