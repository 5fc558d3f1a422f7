"""What the GPU recipes ask of a machine. The cards are pretended."""

from importlib.metadata import PackageNotFoundError
from types import SimpleNamespace

import pytest

from egoscout.errors import InputError
from egoscout_training import hardware
from egoscout_training.pipeline import Run
from egoscout_training.recipe import checked_recipe, read_recipe

pytest.importorskip("trl", reason="TRL needs Python 3.11")

PAPER = checked_recipe(read_recipe("paper"))


@pytest.fixture
def machine(monkeypatch):
    def pretend(cards, vllm="0.30.0"):
        def version(_):
            if not vllm:
                raise PackageNotFoundError
            return vllm

        monkeypatch.setattr("torch.cuda.is_available", lambda: True)
        monkeypatch.setattr("torch.cuda.device_count", lambda: len(cards))
        monkeypatch.setattr(
            "torch.cuda.get_device_properties", lambda n: SimpleNamespace(total_memory=cards[n] * 2**30)
        )
        monkeypatch.setattr(hardware, "version", version)

    return pretend


@pytest.mark.parametrize("cards", [[79.2] * 4, [44.5] * 8])
def test_vllm_gets_room_for_the_model_whatever_the_card(machine, cards):
    machine(cards)
    hardware.check_hardware(PAPER)
    assert hardware.vllm_share(PAPER)["vllm_gpu_memory_utilization"] * cards[0] == pytest.approx(20)


@pytest.mark.parametrize(("cards", "said"), [([39.5] * 8, "48 GB on each GPU"), ([79.2] * 2, "320 GB on its GPUs")])
def test_too_little_memory_is_said_before_any_work(machine, cards, said):
    machine(cards)
    with pytest.raises(InputError, match=said):
        hardware.check_hardware(PAPER)


@pytest.mark.parametrize("vllm", [None, "0.99.0"])
def test_a_vllm_that_trl_cannot_use_is_named(machine, vllm):
    machine([79.2] * 4, vllm)
    with pytest.raises(InputError, match=r"pip install 'egoscout\[training,vllm\]'"):
        hardware.check_hardware(PAPER)


@pytest.mark.parametrize(("cards", "launches"), [([24], []), ([24, 24], ["--nproc-per-node=1"])])
def test_one_process_among_several_gpus_goes_through_the_launcher(
    machine, world, tmp_path, monkeypatch, cards, launches
):
    """TRL refuses a lone process that sees two."""
    machine(cards)
    launched = []
    monkeypatch.setattr("torch.distributed.run.main", lambda options: launched.append(options[2]))
    Run(tmp_path, checked_recipe(read_recipe("home-gpu")), world)._launched("sft")
    assert launched == launches
