import json
import random
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from mock_hub import REVISION, serving_hub
from tiny_qwen import MODEL, PROJECTOR, write_qwen3_vl

from egoscout.errors import ModelError
from egoscout.models import cache, files
from egoscout_export import cli, probes, ready_made
from egoscout_export.prepare import export_gguf, prepare

WEIGHTS = random.Random(0).randbytes(300_000)
TWIN = "HuggingFaceTB/SmolLM2-1.7B-Instruct-GGUF"
QWEN = "Qwen/Qwen3-VL-2B-Instruct-GGUF"
QWEN_FILES = [
    *(f"Qwen3VL-2B-Instruct-{quant}.gguf" for quant in ("F16", "Q4_K_M", "Q8_0")),
    *(f"mmproj-Qwen3VL-2B-Instruct-{quant}.gguf" for quant in ("F16", "Q8_0")),
]
QWEN_CONFIG = {"model_type": "qwen3_vl", "architectures": ["Qwen3VLForConditionalGeneration"], "vision_config": {}}
DECODER = {"model_type": "qwen3", "architectures": ["Qwen3ForCausalLM"]}


def original(config):
    return {"config.json": json.dumps(config).encode(), "model.safetensors": WEIGHTS}


@pytest.fixture
def hub(monkeypatch):
    with serving_hub(monkeypatch) as hub:
        hub.repositories[TWIN] = {"model-q4_k_m.gguf": WEIGHTS}
        hub.repositories[QWEN] = {name: name.encode() for name in QWEN_FILES}
        hub.repositories[QWEN.removesuffix("-GGUF")] = original(QWEN_CONFIG)
        monkeypatch.setattr(ready_made, "_try_out", lambda role, out: None)
        yield hub


def test_a_broken_download_is_never_used_and_resumes(hub, tmp_path):
    hub.cut, out = 50_000, tmp_path / "policy"
    with pytest.raises(ModelError, match="resumes"):
        prepare("policy", TWIN.removesuffix("-GGUF"), out)
    assert not out.exists()
    hub.cut = None
    prepare("policy", TWIN.removesuffix("-GGUF"), out)
    assert (out / files.LANGUAGE_MODEL).read_bytes() == WEIGHTS
    assert hub.starts[-1] > 140_000
    assert files.read_manifest(out)["ready_made"] == TWIN


def test_a_damaged_download_is_not_installed(hub, tmp_path):
    hub.digest = "0" * 64
    with pytest.raises(ModelError, match="damaged"):
        prepare("policy", TWIN, tmp_path / "policy")
    assert not (tmp_path / "policy").exists()


def test_qwen_is_prepared_and_tried_out_with_no_copy_of_its_files(tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.copyfile", lambda *_: pytest.fail("A download was copied."))
    with serving_hub(monkeypatch) as hub:
        hub.publish(QWEN, write_qwen3_vl(tmp_path / "published").parent)
        prepare("vision", f"{QWEN}:Q4_K_M", out := tmp_path / "vision")
    assert (out / files.LANGUAGE_MODEL).read_bytes() == (tmp_path / "published" / MODEL).read_bytes()
    assert (out / files.PROJECTOR).read_bytes() == (tmp_path / "published" / PROJECTOR).read_bytes()
    assert files.read_manifest(out) == {"role": "vision", "source": f"{QWEN}:Q4_K_M", "ready_made": QWEN}
    assert not (tmp_path / "vision.downloads").exists()


@pytest.mark.parametrize("place", ["own folder", "cache", "cache on another disk"])
def test_files_that_were_there_before_stay(hub, place, tmp_path, monkeypatch):
    folder = Path(hub.cache, f"models--{TWIN.replace('/', '--')}", "snapshots", REVISION)
    folder.mkdir(parents=True)
    (blob := tmp_path / "blob").write_bytes(WEIGHTS)
    (kept := folder / "model-q4_k_m.gguf").symlink_to(blob)

    def refuse(*_):
        raise OSError("Invalid cross-device link")

    if place == "cache on another disk":
        monkeypatch.setattr(Path, "hardlink_to", refuse)
    prepare("policy", str(folder) if place == "own folder" else TWIN, tmp_path / "policy")
    installed = tmp_path / "policy" / files.LANGUAGE_MODEL
    assert installed.read_bytes() == kept.read_bytes() == WEIGHTS and not hub.fetched
    assert not installed.is_symlink() and installed.samefile(blob) == (place == "cache")


@pytest.mark.parametrize(
    ("role", "source", "quant"),
    [
        ("vision", QWEN, "Q8_0"),
        ("vision", f"{QWEN}:q4_k_m", "Q4_K_M"),
        ("vision", f"hf.co/{QWEN}:F16", "F16"),
        ("vision", f"huggingface.co/{QWEN}:latest", "Q8_0"),
        ("vision", "Qwen/Qwen3-VL-2B-Instruct", "Q8_0"),
        ("vision", "hf.co/qwen/qwen3-vl-2b-instruct:Q4_k_M", "Q4_K_M"),
        ("policy", QWEN, "Q4_K_M"),
        ("policy", f"{QWEN}:q8_0", "Q8_0"),
    ],
)
def test_a_quantisation_is_named_after_a_colon(hub, role, source, quant, tmp_path):
    prepare(role, source, tmp_path / "out")
    assert hub.fetched == [f"Qwen3VL-2B-Instruct-{quant}.gguf"] + [PROJECTOR] * (role == "vision")


@pytest.mark.parametrize(
    ("role", "source", "said"),
    [
        ("vision", f"{QWEN}:Q4", "in Q4. Name one of F16, Q4_K_M, Q8_0.$"),
        ("policy", "Qwen/Qwen3-VL-2B-Instruct:bf16", "Name one of F16, Q4_K_M, Q8_0.$"),
        ("vision", "some/original:Q8_0", "Name its GGUF repository"),
        ("vision", TWIN, "no mmproj file"),
        ("text", QWEN, "Name a transformers model"),
        ("speech", f"{QWEN}:Q8_0", "Name a transformers model"),
        ("reader", QWEN, "vision role"),
    ],
)
def test_a_name_that_no_file_fits_is_refused_before_any_download(hub, role, source, said, tmp_path):
    hub.repositories["some/original"] = original(QWEN_CONFIG)
    with pytest.raises(ModelError, match=said):
        prepare(role, source, tmp_path / "out")
    assert not hub.fetched


@pytest.mark.parametrize(
    ("real", "others"),
    [
        ("m-Q4_K_M.gguf", ["MTP/m-Q8_0-MTP.gguf", "mtp-m-Q8_0.gguf", "m-Q8_0-MTP.gguf", "m-draft-q8_0.gguf"]),
        ("m-Q4_K_M.gguf", ["dflash-m-Q8_0.gguf", "eagle3-m-Q8_0.gguf", "extra/a-Q8_0.gguf", "._m-Q8_0.gguf"]),
        ("m-Q5_K_M.gguf", ["imatrix_unsloth.gguf", "a-imatrix.gguf", "a-f16.imatrix.gguf", "Q8_0/m-Q8_0.gguf"]),
        ("m-Q4_K_M.gguf", ["m-Q8_0-00001-of-00002.gguf", "m-Q8_0-00002-of-00002.gguf"]),
        ("m-9b-mtp-Q4_K_M.gguf", ["mtp-m-9b-mtp-Q8_0.gguf"]),
        ("m-imatrix-Q8_0.gguf", ["imatrix.gguf"]),
        ("gguf/m.q8_0.gguf", ["draft/m.q8_0.gguf", "model.safetensors"]),
    ],
)
def test_no_other_file_is_taken_for_the_model(real, others):
    listing = sorted([real, *others, "mmproj-BF16.gguf", "mmproj-F16.gguf", "MTP/mmproj-F16.gguf"])
    assert ready_made.pick("vision", listing) == {files.LANGUAGE_MODEL: real, files.PROJECTOR: "mmproj-F16.gguf"}


def test_a_draft_does_not_stand_in_for_a_model_that_cannot_be_taken():
    assert not ready_made.pick("policy", ["m-draft-Q8_0.gguf", "model.safetensors"])
    with pytest.raises(ModelError, match="only in parts"):
        ready_made.pick("policy", ["m-Q8_0-00001-of-00002.gguf", "m-Q8_0-MTP.gguf", "small/m-Q8_0.gguf"])
    listing = ["BF16/m-BF16.gguf", "MTP/m-Q8_0-MTP.gguf", "m-UD-Q4_K_XL.gguf"]
    with pytest.raises(ModelError, match=r"Name one of BF16, UD-Q4_K_XL\.$"):
        ready_made.pick("policy", listing, "Q8_0")
    assert [
        ready_made.pick("policy", listing, quant)[files.LANGUAGE_MODEL] for quant in ("bf16", "Q4_K_XL")
    ] == listing[::2]


@pytest.mark.parametrize(
    ("role", "config", "said"),
    [
        *((role, config, "Name its GGUF repo") for role in ("reader", "vision") for config in (QWEN_CONFIG, DECODER)),
        ("policy", DECODER, "Name its GGUF repo"),
        ("policy", {"model_type": "llama", "rope_scaling": {"rope_type": "llama3"}}, "rotary.*Name its GGUF repo"),
        ("policy", {"model_type": "llama"}, "byte-level.*Name its GGUF repo"),
        ("vision", {"model_type": "idefics3", "text_config": {"model_type": "mistral"}}, "mistral.*Name its GGUF repo"),
        ("reader", {"model_type": "bert"}, "Set models.reader"),
        ("image", {"model_type": "clip", "vision_config": {}}, "Set models.image"),
        ("speech", {"model_type": "wav2vec2"}, "Set models.speech"),
        ("text", DECODER, "Set models.text"),
        ("text", {"model_type": "unheard-of"}, "Set models.text"),
        ("reranker", {"model_type": "bert", "architectures": ["BertModel"]}, "Set models.reranker"),
    ],
)
def test_an_unsupported_original_is_refused_before_its_weights_are_downloaded(hub, role, config, said, tmp_path):
    hub.repositories["some/model"] = original(config)
    with pytest.raises(ModelError, match=rf"^[^\n]*{said}[^\n]*$"):
        prepare(role, "some/model", tmp_path / "out")
    assert hub.fetched == ["config.json"]


def test_the_gguf_command_refuses_as_early(hub, tmp_path):
    with pytest.raises(ModelError, match="qwen3_vl"):
        export_gguf(QWEN.removesuffix("-GGUF"), "q8_0", tmp_path / "policy.gguf")
    assert hub.fetched == ["config.json"]


def test_a_twins_failure_is_told_where_its_original_cannot_be_converted(hub, tmp_path):
    del hub.repositories[QWEN]
    with pytest.raises(ModelError, match=f"Cannot download {QWEN}"):
        prepare("vision", QWEN.removesuffix("-GGUF"), tmp_path / "vision")


def test_a_failure_in_the_child_process_arrives_as_one_line(hub, tmp_path):
    with pytest.raises(ModelError, match=r"^Cannot download no/model: the Hub answered 404\. .*$"):
        cache.prepared("text", "no/model", tmp_path)


@pytest.mark.parametrize(("stop", "mend"), [("KILL", "Free some memory"), ("ILL", "Rebuild llama.cpp")])
def test_a_child_stopped_by_a_signal_gets_the_advice_that_fits(stop, mend, tmp_path, monkeypatch):
    python = tmp_path / "python"
    python.write_text(f"#!/bin/sh\nulimit -c 0\nkill -{stop} $$\n")
    python.chmod(0o700)
    monkeypatch.setattr("sys.executable", str(python))
    with pytest.raises(ModelError, match=mend):
        cache.prepared("text", "some/model", tmp_path)


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGHUP, 129), (signal.SIGINT, 1)])
def test_an_export_that_is_told_to_stop_keeps_only_its_downloads(hub, stop, status, tmp_path):
    program = f"""
import signal
from egoscout_export import cli, ready_made
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
ready_made._try_out = lambda role, out: signal.raise_signal({int(stop)})
cli.main()
"""
    line = [sys.executable, "-c", program, "prepare", "policy", TWIN, "--out", tmp_path / "policy"]
    assert subprocess.run(line, check=False).returncode == status
    assert [path.name for path in tmp_path.glob("policy*") if path.is_dir()] == ["policy.downloads"]


def test_an_export_clears_up_and_stops_when_its_starter_is_gone(hub, tmp_path):
    program = """
import time
from egoscout_export import cli, ready_made
ready_made._try_out = lambda role, out: (print(flush=True), time.sleep(60))
cli.main()
"""
    line = [sys.executable, "-c", program, "--stop-with-stdin", "prepare", "policy", TWIN, "--out", "policy"]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        assert (tmp_path / "policy.partial").exists()
    assert (child.returncode, (tmp_path / "policy.partial").exists()) == (143, False)


def test_a_program_can_run_the_export_command_in_a_thread(monkeypatch):
    monkeypatch.setattr("sys.argv", ["scout-export", "--help"])
    with ThreadPoolExecutor() as pool, pytest.raises(SystemExit, match=r"^0$"):
        pool.submit(cli.main).result()


def test_a_missing_local_model_is_not_looked_for_on_the_hub(tmp_path):
    with pytest.raises(ModelError, match="does not exist"):
        cache.prepared("policy", "weights/policy.gguf", tmp_path)


def test_a_faster_scheme_that_disagrees_gives_way_and_the_last_must_agree():
    def attempt(cosine):
        return probes.require("cosine", cosine, 0.99)

    assert probes.first_that_agrees([0.8, 0.995, 1.0], attempt) == {"cosine": 0.995}
    with pytest.raises(ModelError, match="not installed"):
        probes.first_that_agrees([0.8, float("nan")], attempt)
