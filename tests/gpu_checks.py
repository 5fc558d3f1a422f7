"""The checks of scripts/test-gpu.sh, each run in a process of its own. Each returns what it found, or raises.

Training goes through `scout-train` and its recipes, with scripted models behind the tools.
"""

import json
import math
import os
import statistics
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np

SMALL = [
    "model.style=compact", "model.context_tokens=4000", "model.turn_tokens=128",
    "model.layers=0", "data.kinds=['days']", "data.diaries=false", "data.validation_households=0", "data.recoveries=1",
    "model.gpu_gb=0", "model.total_gpu_gb=0", "rl.draws=2", "rl.least_spread=0", "rl.tokens=0",
    "data.train_households=1", "data.test_households=1", "data.days=2", "data.questions_per_library=24",
    "data.trajectories=32", "sft.batch=4", "sft.micro_batch=4", "sft.save_every=12",
    "rl.updates=4", "rl.groups=4", "rl.group_size=4", "rl.micro_batch=4", "rl.candidates=2", "rl.max_turns=4",
    "rl.learning_rate=1e-4", "rl.vllm=false", "rl.save_every=1",
]  # fmt: skip
REHEARSED = ["rl.updates=2", "sft.trainer.activation_checkpointing=true", "rl.trainer.activation_checkpointing=true"]
SFT_EPOCHS = 20
SEEN = "seen.json"


class CheckError(Exception):
    pass


def require(holds, fault):
    if not holds:
        raise CheckError(fault)


def scout_train(device, *arguments):
    import torch.distributed.run
    from scripted import ScriptedModels

    from egoscout_training import cli, modelling

    launch, train = torch.distributed.run.main, modelling.train

    def launch_this_file(options):
        at = options.index("-m")
        launch([*options[:at], __file__, "worker", device, *options[at + 2 :]])

    with ExitStack() as stack:
        stack.enter_context(patch("egoscout_training.environment.Models", ScriptedModels))
        stack.enter_context(patch("torch.distributed.run.main", launch_this_file))
        stack.enter_context(patch.object(modelling, "train", lambda *given: watch(train, *given)))
        if device == "cpu":
            stack.enter_context(as_on_a_gpu())
        cli.command.main(list(map(str, arguments)), standalone_mode=False)


@contextmanager
def as_on_a_gpu():
    """Makes a CPU take the GPU's branches: bfloat16, fused attention, TRL's own losses, four-bit weights and FSDP."""
    import transformers
    from accelerate.state import AcceleratorState, DistributedType, PartialState

    from egoscout_training import modelling

    load, begin_state = transformers.AutoModelForCausalLM.from_pretrained, AcceleratorState.__init__
    train = modelling.train

    def load_here(source, **options):
        return load(source, **options | {"attn_implementation": "sdpa", "device_map": {"": "cpu"}})

    def shard_here(state, *arguments, fsdp_plugin=None, **options):
        begin_state(state, *arguments, fsdp_plugin=fsdp_plugin, **options)
        if fsdp_plugin:  # Accelerate would leave it out without a word.
            state.distributed_type = PartialState().distributed_type = DistributedType.FSDP
            state.fsdp_plugin = fsdp_plugin
            fsdp_plugin.set_mixed_precision(state.mixed_precision)

    def train_here(trainer, *arguments):
        trainer.args.use_cpu = False
        train(trainer, *arguments)

    with (
        patch.object(transformers.AutoModelForCausalLM, "from_pretrained", load_here),
        patch.object(AcceleratorState, "__init__", shard_here),
        patch.multiple(modelling, check_hardware=lambda recipe: None, _has_bf16=lambda: True, train=train_here),
    ):
        yield


def watch(train, trainer, recipe, folder):
    """Notes where and how one layer computed, and how the saved weights differ from those at the start."""
    from safetensors.torch import load_file
    from torch.distributed.tensor import DTensor

    model, computed = trainer.model, set()
    # Adapters are saved without their name.
    before = {
        name.replace(".default.", "."): weight.detach().cpu().clone()
        for name, weight in model.named_parameters()
        if weight.requires_grad
    }
    layer = next(module for name, module in model.named_modules() if name.endswith("q_proj"))
    layer = getattr(layer, "base_layer", layer)
    layer.register_forward_hook(lambda _, __, output: computed.add(f"{output.dtype} on {output.device.type}"))
    train(trainer, recipe, folder)
    if trainer.is_world_process_zero():
        after = load_file(next((folder / "final").glob("*.safetensors")))
        seen = {
            "computed": sorted(computed),
            "four_bit": type(layer).__name__ == "Linear4bit",
            "shards": layer.weight.device_mesh.size() if isinstance(layer.weight, DTensor) else 0,
            "trained_in": sorted({str(weight.dtype) for weight in model.parameters() if weight.requires_grad}),
            "finite": all(bool(each.isfinite().all()) for each in after.values()),
            "moved": statistics.fmean(not weight.equal(after[name]) for name, weight in before.items()),
        }
        (folder / SEEN).write_text(json.dumps(seen))


class Run:
    def __init__(self, folder, device, recipe, base, *changes):
        self.folder, self._device = folder, device
        settings = [*SMALL, *(REHEARSED if device == "cpu" else []), f"model.base={base}", *changes]
        scout_train(device, "data", "--out", folder, "--recipe", recipe, *(f"--set={each}" for each in settings))
        # A stage writes no GGUF file where there is one, and writing one needs llama.cpp.
        for name in ("1-sft.gguf", "2-rl.gguf"):
            (folder / name).touch()

    def sft(self, share, **expected):
        """The last epoch's loss must be below that `share` of the first's, which was on the same examples."""
        steps = self._stage("sft", **expected)
        first, last = (
            statistics.fmean(step["loss"] for step in steps if math.ceil(step["epoch"]) == math.ceil(end["epoch"]))
            for end in (steps[0], steps[-1])
        )
        require(last < first * share, f"the loss went only from {first:.2f} to {last:.2f}")
        return f"loss {first:.2f} to {last:.2f}"

    def rl(self, **expected):
        steps = self._stage("rl", **expected)
        varied = 1 - statistics.fmean(step["frac_reward_zero_std"] for step in steps)
        require(varied > 0, "no group's rewards differed, so nothing was learnt from them")
        require(any(step["turn_reward/mean"] for step in steps), "no turn earned a reward")
        return f"{len(steps)} RL updates moved the weights, and rewards differed in {varied:.0%} of groups"

    def _stage(self, name, *, four_bit=False, shards=0):
        scout_train(self._device, name, "--out", self.folder)
        seen = json.loads((self.folder / name / SEEN).read_text())
        require(seen["computed"] == [f"torch.bfloat16 on {self._device}"], f"{name} computed in {seen['computed']}")
        require(seen["four_bit"] == four_bit, f"{name}'s weights were {'not ' * four_bit}in four bits")
        require(seen["shards"] == shards, f"{name}'s weights were in {seen['shards']} shards, not {shards}")
        require(seen["trained_in"] == ["torch.float32"], f"{name} kept what it trains in {seen['trained_in']}")
        require(seen["finite"], f"{name} saved weights that are not finite")
        require(seen["moved"] == 1, f"{name} moved only {seen['moved']:.0%} of the tensors that it trains")
        steps = json.loads((self.folder / name / "log.json").read_text())["log_history"]
        return [step for step in steps if "loss" in step]


def taught(work):
    return work / "sft" / "sft" / "final"


def check_sft(work, device):
    from tiny import write_model

    base = write_model(work / "base", "qwen2", hidden_size=128, intermediate_size=256)
    changes = ["model.lora_rank=0", f"sft.epochs={SFT_EPOCHS}", "sft.learning_rate=5e-3", "sft.save_every=100"]
    return Run(work / "sft", device, "laptop", base, *changes).sft(0.2)


def check_ups_grpo(work, device):
    return Run(work / "ups-grpo", device, "laptop", taught(work), "rl.from_base=true").rl()


def check_qlora(work, device):
    # Another seed invents another household, so there is something left to learn.
    run = Run(work / "qlora", device, "home-gpu", taught(work), "seed=1", "sft.epochs=3", "sft.learning_rate=1e-3")
    return f"{run.sft(0.9, four_bit=True)}; {run.rl(four_bit=True)}"


def check_fsdp(work, device):
    import torch

    count = torch.cuda.device_count() if device == "cuda" else 2 if (os.cpu_count() or 1) > 2 else 1
    changes = ["seed=1", "sft.epochs=3", "sft.learning_rate=1e-3", f"sft.micro_batch={4 // count}"]
    run = Run(work / "fsdp", device, "paper", taught(work), *changes, f"model.processes={count}")
    return f"{count} shard{'s' * (count > 1)}; {run.sft(0.9, shards=count)}; {run.rl(shards=count)}"


def exports(folder, precisions, **options):
    from tiny_embedders import write_bert, write_siglip

    from egoscout_export.onnx_export import export_onnx

    folder.mkdir()
    for role, write in (("text", write_bert), ("image", write_siglip)):
        source = write(folder / role)
        for precision in precisions:
            export_onnx(str(source), precision, out := folder / f"{role}-{precision}", **options)
            yield role, out


def vectors_of(role, export, **settings):
    """From each of the export's graphs, and what it says that they ran on."""
    from egoscout.config import ModelSettings
    from egoscout_export.embedder_parity import open_export, outputs_of
    from egoscout_export.samples import Examples

    model = open_export(role, export, ModelSettings(**settings))
    return list(outputs_of(role, model, Examples().read()[0]).vectors.values()), model.runs_on


def agreement(role, export, found):
    """A random model's vectors are all alike, so only how each differs from their mean is compared."""
    expected, _ = vectors_of(role, export, provider="cpu")
    least = np.min([
        np.corrcoef(*((each - each.mean(axis=0)).ravel() for each in pair))[0, 1]
        for pair in zip(found, expected, strict=True)
    ])  # fmt: skip
    # Providers round int8 activations in different ways.
    limit = 0.95 if export.name.endswith("int8") else 0.99
    require(least > limit, f"{export.name} has a correlation of only {least:.3f} with the CPU")
    return least


@contextmanager
def profiled(folder):
    import onnxruntime

    sessions = []

    class Session(onnxruntime.InferenceSession):
        def __init__(self, path, options, **others):
            options.enable_profiling, options.profile_file_prefix = True, str(folder / f"profile-{len(sessions)}")
            super().__init__(path, options, **others)
            sessions.append(self)

    with patch.object(onnxruntime, "InferenceSession", Session):
        yield sessions


def check_onnx(work, device):
    provider, correlations = f"{device.upper()}ExecutionProvider", []
    for role, export in exports(work / "onnx", ("fp32", "fp16", "int8")):
        with profiled(export) as sessions:
            found, _ = vectors_of(role, export, provider=device)
        require(sessions, f"{export.name} did not run on ONNX Runtime")
        # A session can list a provider and still leave every node to the CPU.
        for session in sessions:
            nodes = [event.get("args", {}) for event in json.loads(Path(session.end_profiling()).read_text())]
            used = {node["provider"] for node in nodes if "MatMul" in node.get("op_name", "") and "provider" in node}
            require(provider in used, f"{export.name} multiplied on {', '.join(used) or 'nothing'}, not {provider}")
        correlations.append(agreement(role, export, found))
    return f"two embedders in fp32, fp16 and int8; least correlation with the CPU {min(correlations):.4f}"


def check_tensorrt(work, device):
    cache, correlations = work / "engines", []
    for role, export in exports(work / "tensorrt", ("fp32", "fp16"), engines_in=cache):
        found, runs_on = vectors_of(role, export, provider="auto", cache=str(cache))
        require("tensorrt" in runs_on.lower(), f"{export.name} ran on {runs_on}")
        correlations.append(agreement(role, export, found))
    return f"{runs_on}; two embedders in fp32 and fp16; least correlation with the CPU {min(correlations):.4f}"


def check_buffers(work, device):
    """What an engine's KV cache lives in. It needs no TensorRT."""
    from egoscout.models import cuda

    whole, source, start = np.arange(24, dtype=np.float16).reshape(4, 6), cuda.Buffer(), cuda.Buffer()
    source.upload(whole[:1])
    source.upload(whole)
    start.copy_rows(source, rows=4, pitch=12, width=4)
    require(start.download((4, 2), np.float16).tolist() == whole[:, :2].tolist(), "the copied rows came back changed")
    return f"rows copied on {cuda.gpu_name()}"


def main(name, *arguments):
    if name == "worker":
        return scout_train(*arguments)
    work, device, verdict = arguments
    os.chdir(work)
    try:
        Path(verdict).write_text(globals()[f"check_{name.replace('-', '_')}"](Path(work), device))
    except Exception as error:
        Path(verdict).write_text(f"{type(error).__name__}: {' '.join(str(error).split())}")
        raise


if __name__ == "__main__":
    main(*sys.argv[1:])
