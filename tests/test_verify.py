import pytest
from conftest import MODEL_CACHE
from scripted import ScriptedModels

from egoscout.config import AskSettings, ModelSettings, Settings, load_settings
from egoscout.evaluation import hardware
from egoscout.models.model_loader import Models


class Overflowing(ScriptedModels):
    runs_on = "a broken GPU"

    def is_ready(self, role):
        return role == "policy"

    def generate(self, messages, max_tokens):
        return "!" * max_tokens

    policy = property(lambda self: self)


def test_a_model_that_computes_nonsense_is_wrong_and_an_absent_one_is_named():
    results = {each.role: each.result for each in hardware.verify(load_settings(), Overflowing(load_settings()))}
    assert (results["policy"], results["image"]) == ("wrong", "not prepared")


@pytest.mark.real
def test_every_default_model_passes(monkeypatch):
    monkeypatch.setattr(hardware, "REPEATS", 1)
    models = ModelSettings(cache=MODEL_CACHE, policy="HuggingFaceTB/SmolLM2-135M-Instruct")
    settings = Settings(models=models, ask=AskSettings(policy="model"))
    for role in set(hardware.TRIALS) - {"signs"}:
        Models(settings).prepare(role)
    assert {each.role: each.result for each in hardware.verify(settings)} == dict.fromkeys(hardware.TRIALS, "ok")
