import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from neurocause import InputError
from neurocause.models.comparators.neurosymad import NeuroSymAD
from neurocause.models.visits import Visits
from neurocause.study.catalogue import MODELS

NAMES = ["resnet", "vit", "orcnn", "adrank", "corf", "hope", "neurosymad", "chebconv", "medblip", "mediad-attention"]


def visits(count, seed, atrophy=0.15):
    random, stages = np.random.default_rng(seed), np.arange(count) % 3
    volumes = random.normal(0.9, 0.1, size=(count, 12, 12, 12))
    volumes[:, 3:9, 3:9, 3:9] -= atrophy * stages[:, None, None, None]
    record = pd.DataFrame({"score": stages + random.normal(0, 0.3, count), "age": random.normal(70, 5, count)})
    return Visits(record, volumes=volumes), stages


def auc(model, given, stages):
    return roc_auc_score(stages, model.predict_proba(given), multi_class="ovr")


@pytest.mark.parametrize("name", NAMES)
def test_a_planted_signal_is_learned_and_each_prediction_stands_alone(name):
    model = MODELS[name].classifier()
    try:
        model.fit(*visits(90, 0), splits=[(np.arange(60), np.arange(60, 90))])
    except InputError as error:
        if "Cannot load" not in str(error):
            raise
        pytest.skip(str(error))
    new, stages = visits(45, 1)
    assert auc(model, new, stages) > 0.85
    np.testing.assert_allclose(model.predict_proba(new[[5]]), model.predict_proba(new[:8])[[5]], atol=1e-12)


def test_the_rule_file_decides_which_fields_count(tmp_path):
    (rules := tmp_path / "rules.toml").write_text('rules = [{ field = "score", when = "above", value = 1 }]')
    training, test = visits(90, 0, atrophy=0), visits(90, 1, atrophy=0)
    with_rule, without = (NeuroSymAD(rules=path, inner_folds=2).fit(*training) for path in (str(rules), ""))
    assert auc(with_rule, *test) > 0.85 > 0.65 > auc(without, *test)
    rules.write_text('rules = [{ field = "score", when = "over", value = 1 }]')
    with pytest.raises(InputError, match="rules"):
        NeuroSymAD(rules=str(rules)).fit(*training)
