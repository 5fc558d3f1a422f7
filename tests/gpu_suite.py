"""Runs what only a GPU can, offline, on tiny random models and with the machine's own torch.

It ends with each check as passed, failed or not run. The status is 1 if any failed, and 2 if none ran.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import gpu_packages
from gpu_packages import ROOT, applying, requirements

CHECKS = {
    "sft": "bfloat16 SFT",
    "ups-grpo": "UPS-GRPO",
    "qlora": "QLoRA",
    "fsdp": "FSDP",
    "onnx": "ONNX Runtime's CUDA provider",
    "tensorrt": "TensorRT",
    "buffers": "CUDA buffers",
}
# Random weights earn no reward, so these start from what SFT taught.
AFTER_SFT = ("ups-grpo", "qlora", "fsdp")
PASSED, FAILED, NOT_RUN = "passed", "failed", "not run"
GPU_SECONDS, CPU_SECONDS = 450, 1800
LOG_LINES = 40
PROBE = """
import importlib.util, json
found = {"gpus": [], "providers": [], "bfloat16": False}
if importlib.util.find_spec("torch"):
    import torch
    found["gpus"] = [torch.cuda.get_device_name(each) for each in range(torch.cuda.device_count())]
    found["bfloat16"] = torch.cuda.is_available() and torch.cuda.is_bf16_supported()
if importlib.util.find_spec("onnxruntime"):
    import onnxruntime
    found["providers"] = onnxruntime.get_available_providers()
print(json.dumps(found))
"""


def obstacle(name, machine, packages, on_cpu):
    """Why the check cannot run here, if it cannot."""
    is_training = name in ("sft", *AFTER_SFT)
    own = {"qlora": ["bitsandbytes"], "tensorrt": ["cuda-bindings"], "buffers": ["cuda-bindings"]}.get(name)
    missing = packages.provide([*requirements("training" if is_training else None), *applying(own)])
    if name == "tensorrt" and not (find_spec("tensorrt") or find_spec("tensorrt_rtx")):
        missing.append("tensorrt")
    if name == "onnx" and not on_cpu and "CUDAExecutionProvider" not in machine["providers"]:
        missing.append("onnxruntime-gpu")
    reasons = [f"needs {', '.join(missing)}"] if missing else []
    if on_cpu:
        reasons += ["needs a GPU"] if name in ("tensorrt", "buffers") else []
    elif not machine["gpus"]:
        reasons.append("no GPU")
    elif is_training and not machine["bfloat16"]:
        reasons.append("this GPU has no bfloat16")
    return "; ".join(reasons)


def environment(work, paths=(), gpus=None):
    """Nothing of the user's settings, models or caches is read or changed."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("SCOUT_", "XDG_"))}
    sources = [*(ROOT / each for each in ("device", "export", "training")), *paths, kept.get("PYTHONPATH")]
    own = {
        "PYTHONPATH": os.pathsep.join(map(str, filter(None, sources))), "PYTHONUNBUFFERED": "1",
        "SCOUT_TIMEZONE": "UTC", "HF_HUB_OFFLINE": "1", "HF_HOME": str(work / "hub"), "ORT_DISABLE_TELEMETRY": "1",
        "TRITON_CACHE_DIR": str(work / "triton"),
        **{f"XDG_{kind}_HOME": str(work / kind.lower()) for kind in ("CACHE", "CONFIG", "DATA", "STATE")},
    }  # fmt: skip
    if gpus is not None:
        own["CUDA_VISIBLE_DEVICES"] = ",".join(kept.get("CUDA_VISIBLE_DEVICES", "0,1").split(",")[:gpus])
    loopback = {"NCCL_SOCKET_IFNAME": "lo", "GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    return {"OMP_NUM_THREADS": "2", "TQDM_MININTERVAL": "15"} | kept | own | loopback


def run_process(command, variables, log, deadline):
    """The outcome, and the last line that the process wrote."""
    with log.open("w") as output:
        process = subprocess.Popen(command, env=variables, stdout=output, stderr=subprocess.STDOUT)
        with suppress(subprocess.TimeoutExpired):
            process.wait(max(deadline - time.monotonic(), 0))
    if process.poll() is None:
        process.terminate()  # torch's launcher passes this on to its workers.
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
        process.kill()
        return FAILED, "out of time"
    if process.returncode < 0:
        return FAILED, f"killed by signal {-process.returncode}"
    verdict = log.with_suffix(".verdict")
    if not verdict.is_file():
        return FAILED, (log.read_text(errors="replace").strip().splitlines() or ["it said nothing"])[-1]
    return FAILED if process.returncode else PASSED, verdict.read_text()


def run_checks(names, work, logs, on_cpu):
    deadline = time.monotonic() + (CPU_SECONDS if on_cpu else GPU_SECONDS)
    packages = gpu_packages.unpack(work / "packages")
    probe = subprocess.run([sys.executable, "-c", PROBE], env=environment(work), stdout=subprocess.PIPE)
    if probe.returncode:
        sys.exit("Error: torch or ONNX Runtime does not load; the reason is above.")
    machine = json.loads(probe.stdout.splitlines()[-1])
    results = {name: (NOT_RUN, why) for name in names if (why := obstacle(name, machine, packages, on_cpu))}
    print(f"Python {sys.version.split()[0]}, torch {gpu_packages.installed_version('torch')},", end=" ")
    print("rehearsing on the CPU" if on_cpu else ", ".join(machine["gpus"]) or "no GPU")
    if packages.taken:
        print("Carried:", ", ".join(f"{name} {version}" for name, version in sorted(packages.taken.items())))
    for fault in sorted(packages.unsuitable):
        print(f"Warning: {fault}.")
    if (packages.unsuitable or any("needs" in why for _, why in results.values())) and not packages.taken:
        print("Small packages can be brought along: run this with --fetch on a connected machine.")

    def run(name):
        if name in AFTER_SFT and started["sft"].result()[0] != PASSED:
            return NOT_RUN, "needs the model from SFT"
        began, log = time.monotonic(), logs / f"{name}.log"
        (verdict := log.with_suffix(".verdict")).unlink(missing_ok=True)
        command = [sys.executable, ROOT / "tests" / "gpu_checks.py", name, work, "cpu" if on_cpu else "cuda", verdict]
        variables = environment(work, packages.paths, gpus=0 if on_cpu else 2 if name == "fsdp" else 1)
        outcome, reason = run_process(command, variables, log, deadline)
        verdict.unlink(missing_ok=True)
        lines = log.read_text(errors="replace").splitlines() if outcome == FAILED else []
        # The launcher's long report would hide what a worker said.
        tail = ([line for line in lines if re.match(r"\[rank\d+\]: ", line)] or lines)[-LOG_LINES:]
        print("\n".join([*tail, f"{name} {outcome} in {time.monotonic() - began:.0f} s"]), flush=True)
        return outcome, reason

    started = {}
    with ThreadPoolExecutor(1 if on_cpu else max((os.cpu_count() or 1) // 2, 1)) as pool:
        for name in names:
            started[name] = pool.submit(results.get if name in results else run, name)
        try:
            return {name: each.result() for name, each in started.items()}
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def report(results, on_cpu):
    """Prints the table, and returns the exit status."""
    titles = CHECKS | ({"onnx": "ONNX Runtime's CPU provider"} if on_cpu else {})
    print()
    for name, (outcome, reason) in results.items():
        print(f"{titles[name]:<30}{outcome:<9}{reason[:200]}")
    outcomes = {outcome for outcome, _ in results.values()}
    if outcomes == {NOT_RUN}:
        print("Nothing ran." if on_cpu else "Nothing ran. Without a GPU, --cpu rehearses the checks.")
        return 2
    if on_cpu:
        print("This was a rehearsal: nothing ran on a GPU.")
    return int(FAILED in outcomes)


def main():
    parser = argparse.ArgumentParser("scripts/test-gpu.sh", description=__doc__, epilog="PYTHON= picks the Python.")
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=f"only these, of: {', '.join(CHECKS)}")
    parser.add_argument("--cpu", action="store_true", help="rehearse on the CPU, as far as each check can")
    parser.add_argument("--logs", type=Path, metavar="FOLDER", help="keep each check's whole output here")
    parser.add_argument("--fetch", action="store_true", help="download into .gpu-packages what a machine may lack")
    parser.add_argument("--python", default="3.12", help="with --fetch: that machine's Python (%(default)s)")
    parser.add_argument("--cuda", default="13.0", help="with --fetch: its torch's CUDA version (%(default)s)")
    options = parser.parse_args()
    if unknown := set(options.checks) - set(CHECKS):
        parser.error(f"there is no check '{min(unknown)}'. Use {', '.join(CHECKS)}.")
    if options.fetch:
        return gpu_packages.fetch(options.python, options.cuda)
    asked = set(options.checks or CHECKS)
    names = [name for name in CHECKS if name in asked or (name == "sft" and asked & set(AFTER_SFT))]
    with tempfile.TemporaryDirectory(prefix="egoscout-gpu-") as work:
        (logs := (options.logs or Path(work)).absolute()).mkdir(parents=True, exist_ok=True)
        return report(run_checks(names, Path(work), logs, options.cpu), options.cpu)


if __name__ == "__main__":
    sys.exit(main())
