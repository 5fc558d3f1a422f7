"""That scripts/test-gpu.sh still fits the product, and that its checks can fail. None of this needs a GPU."""

import os
import subprocess
import sys
import time

import pytest

pytest.importorskip("tomllib", reason="training needs Python 3.11")

import gpu_checks
import gpu_packages
import gpu_suite
from conftest import ROOT
from gpu_suite import FAILED, NOT_RUN, PASSED
from mock_gpu import install_gpu

TOO_LITTLE_TRAINING = """
import sys
sys.modules.update(dict.fromkeys(sys.argv[2:]))
import egoscout_export.onnx_export, egoscout_training.rl, gpu_checks, tiny_embedders
gpu_checks.SFT_EPOCHS = 2
gpu_checks.SMALL.append("data.trajectories=4")
gpu_checks.main("sft", sys.argv[1], "cpu", "sft.verdict")
"""


def test_without_a_gpu_each_check_is_named_and_nothing_counts_as_success():
    variables = os.environ | {"PYTHON": sys.executable, "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([ROOT / "scripts" / "test-gpu.sh"], env=variables, capture_output=True, text=True)
    assert done.returncode == 2, done.stderr
    for title in gpu_suite.CHECKS.values():
        [row] = [line for line in done.stdout.splitlines() if line.startswith(title)]
        assert NOT_RUN in row and row.endswith("no GPU")


@pytest.mark.parametrize(("outcomes", "status"), [((PASSED, NOT_RUN), 0), ((PASSED, FAILED), 1)])
def test_one_failure_fails_the_run(outcomes, status):
    results = {name: (outcome, "") for name, outcome in zip(gpu_suite.CHECKS, outcomes, strict=False)}
    assert gpu_suite.report(results, on_cpu=False) == status


@pytest.mark.parametrize(
    ("program", "seconds", "reason"), [("", 60, "it said nothing"), ("import time; time.sleep(60)", 0, "out of time")]
)
def test_a_check_that_gives_no_verdict_fails(tmp_path, program, seconds, reason):
    outcome = gpu_suite.run_process([sys.executable, "-c", program], None, tmp_path / "log", time.monotonic() + seconds)
    assert outcome == (FAILED, reason)


def test_training_runs_without_what_is_not_carried_and_fails_if_it_learns_too_little(tmp_path):
    absent = [name.removesuffix("-python").replace("-", "_") for name in gpu_packages.UNUSED]
    command = [sys.executable, "-c", TOO_LITTLE_TRAINING, tmp_path, *absent]
    variables = gpu_suite.environment(tmp_path, [ROOT / "tests"], gpus=0)
    outcome, reason = gpu_suite.run_process(command, variables, log := tmp_path / "sft.log", time.monotonic() + 600)
    assert outcome == FAILED and "the loss went only from" in reason, log.read_text()


def test_only_what_is_missing_or_too_old_is_taken_from_the_carried_packages(tmp_path):
    for name, needs in {"numpy": "", "pytest": "", "absent-one": "pytest>=900", "absent-two": "absent-three"}.items():
        (folder := tmp_path / name / "any.dist-info").mkdir(parents=True)
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: 900\n" + f"Requires-Dist: {needs}\n" * bool(needs))
    packages = gpu_packages.Packages(tmp_path)
    assert packages.provide(gpu_packages.applying(["numpy>=1", "Absent_One", "torch>=900"])) == []
    assert sorted(packages.taken) == ["absent-one", "pytest"]
    assert [fault.split()[0] for fault in packages.unsuitable] == ["torch"]
    assert packages.provide(gpu_packages.applying(["absent-two"])) == ["absent-three"]


def test_a_provider_that_leaves_the_work_to_the_cpu_fails(tmp_path, monkeypatch):
    honest = gpu_checks.vectors_of
    monkeypatch.setattr(gpu_checks, "vectors_of", lambda role, export, **_: honest(role, export, provider="cpu"))
    with pytest.raises(gpu_checks.CheckError, match="multiplied on CPUExecutionProvider, not CUDA"):
        gpu_checks.check_onnx(tmp_path, "cuda")


def test_engines_and_buffers_pass_on_a_mock_gpu_and_other_vectors_do_not(tmp_path, monkeypatch):
    install_gpu(monkeypatch)
    assert "Orin" in gpu_checks.check_buffers(tmp_path, "cuda")
    assert gpu_checks.check_tensorrt(tmp_path, "cuda").startswith("tensorrt 10")
    [vectors], _ = gpu_checks.vectors_of("text", export := tmp_path / "tensorrt" / "text-fp16", provider="cpu")
    with pytest.raises(gpu_checks.CheckError, match="correlation"):
        gpu_checks.agreement("text", export, [vectors[::-1]])
