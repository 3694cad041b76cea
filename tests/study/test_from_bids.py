import numpy as np
from making import changed, read
from raw_scans import write_atlas, write_participant

from neurocause import clear_cache, import_cohort, predict, train
from neurocause.scan_settings import Preprocessing
from neurocause.simulate import bold


def test_a_bids_folder_of_raw_scans_leads_to_a_prediction(tmp_path, quick):
    random = np.random.default_rng(0)

    def dataset(name, diagnoses):
        for number, diagnosis in enumerate(diagnoses):
            series = random.normal(size=(64, len(bold.REGIONS)))
            series[:, :8] += 2 * (diagnosis == "CN") * random.normal(size=(64, 1))
            write_participant(tmp_path / name, f"sub-{name}{number}", random, series, t1=number == 0)
        rows = "".join(f"sub-{name}{number}\t{diagnosis}\n" for number, diagnosis in enumerate(diagnoses))
        (tmp_path / name / "participants.tsv").write_text("participant_id\tdiagnosis\n" + rows)
        (tmp_path / name / "dataset_description.json").write_text('{"Name": "Simulated", "BIDSVersion": "1.9.0"}')
        return import_cohort("bids", tmp_path / name, tmp_path / f"{name}-cohort").table

    # Three people a class are too few to adjust for motion.
    settings = changed(
        quick, adjust=False, cache=tmp_path / "cache", preprocessing=Preprocessing(atlas=write_atlas(tmp_path))
    )
    train(dataset("old", ["CN", "AD"] * 3), tmp_path / "model", model="pearson+svm", settings=settings)
    (tmp_path / settings.preprocessing.atlas).unlink()  # the model carries it
    predict(
        tmp_path / "model",
        dataset("new", ["AD", "CN"]),
        tmp_path / "out",
        settings=changed(quick, cache=settings.cache),
    )
    assert read(tmp_path / "out" / "predictions.tsv")["predicted"].tolist() == ["AD", "CN"]
    assert str(tmp_path) not in (tmp_path / "model" / "run.json").read_text()
    clear_cache(settings)
    assert not [path for path in settings.cache.rglob("*") if path.is_file()]
