"""Trains SCOUT's policy: RA-CoTT data, supervised fine-tuning and UPS-GRPO, on the device's own tools."""

import os

# These libraries read their switches on import. TRL and vLLM report usage to their makers unless told not to.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = os.environ["VLLM_NO_USAGE_STATS"] = "1"
os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
# Large pages spare a CPU a page fault for every few kilobytes of every new tensor.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
os.environ.setdefault("TRL_EXPERIMENTAL_SILENCE", "1")
os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
