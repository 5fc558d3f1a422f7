"""Accelerators that fail, early or late, give way to the CPU with one warning and the right result."""

import json
import shutil
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import ctranslate2
import llama_cpp
import numpy as np
import onnx
import onnx.parser
import pytest
import transformers
from mock_gpu import Fuse, install_gpu, install_llama_gpu, install_provider
from tiny import CHATML, SPREAD, TALK, write_model
from tiny_embedders import SIZES, write_bert, write_siglip
from tokenizers import Tokenizer
from tokenizers.models import WordLevel

from egoscout.config import ModelSettings
from egoscout.errors import ContextFullError, InputError, ModelError
from egoscout.heard import Word
from egoscout.models import fallback, files
from egoscout.models.fallback import CPU, Fallback
from egoscout.models.graph_policy import GraphGenerator, step_feed
from egoscout.models.interfaces import Message, Reply
from egoscout.models.llama import LlamaGenerator
from egoscout.models.llama_vision import LlamaLooker
from egoscout.models.onnx import CrossEncoder, SentenceEmbedder, SiglipEmbedder
from egoscout.models.t5 import T5Reader
from egoscout.models.whisper import WhisperTranscriber
from egoscout.time import Span
from egoscout_export import gguf_files, probes, tensorrt_engines
from egoscout_export.checkpoint import Checkpoint
from egoscout_export.onnx_export import export_onnx

CUDA, CORE_ML, TENSORRT = "CUDAExecutionProvider", "CoreMLExecutionProvider", "TensorrtExecutionProvider"
AUTO, ON_CPU = ModelSettings(threads=1), ModelSettings(threads=1, provider="cpu", gpu_layers=0)
# Each logit depends on every token in the cache.
CACHED_GRAPH = """
<ir_version: 9, opset_import: ["": 17]>
policy (int64[1, step] input_ids, int64[1, whole] attention_mask, int64[1, step] position_ids,
        float[1, 1, held, 1] past) => (float[1, step, 512] logits, float[1, 1, whole, 1] present)
<int64[2] outer = {1, 3}, int64[1] flat = {-1}, int64[1] last = {2}, int64 zero = {0},
 float one = {1}, float top = {513}> {
    tokens = Cast<to = 1>(input_ids)
    added = Unsqueeze(tokens, outer)
    present = Concat<axis = 2>(past, added)
    row = Reshape(present, flat)
    sums = CumSum(row, zero)
    own = Gather(sums, position_ids)
    column = Unsqueeze(own, last)
    words = Range(one, top, one)
    angles = Mul(column, words)
    logits = Sin(angles)
}"""


@pytest.fixture(autouse=True)
def nothing_given_up(monkeypatch):
    monkeypatch.setattr(fallback, "_given_up", set())


def one_line(pattern):
    return pytest.raises(ModelError, match=rf"\A.*{pattern}.*\Z")


def assert_one_warning(caplog, *words):
    (record,) = caplog.records
    assert record.levelname == "WARNING" and "\n" not in record.message
    assert all(word in record.message for word in words)


class Part:
    def __init__(self, error=None):
        self.error = error

    def work(self):
        if self.error:
            raise self.error("no room\nat line 3")
        return "done"


@pytest.mark.parametrize("error", [ContextFullError, InputError])
def test_a_callers_mistake_is_not_the_accelerators(tmp_path, caplog, error):
    model = Fallback(tmp_path, {"GPU": lambda: Part(error), CPU: Part})
    with pytest.raises(error):
        model.run(Part.work)
    assert model.model.error is error and not caplog.records


def test_what_fails_on_the_cpu_too_is_one_line_and_keeps_the_accelerator(tmp_path, caplog):
    model = Fallback(tmp_path, {"GPU": lambda: Part(KeyError), CPU: lambda: Part(MemoryError)})
    with one_line("failed: no room"):
        model.run(Part.work)
    assert model.model.error is KeyError and not caplog.records


def test_a_failed_model_is_freed_before_the_next_is_loaded(tmp_path):
    model = Fallback(tmp_path, {"GPU": lambda: Part(OSError), CPU: lambda: Part(first() and MemoryError)})
    first = weakref.ref(model.model)
    assert model.run(Part.work) == "done"


def test_threads_and_reloads_share_one_warning(tmp_path, caplog):
    places = {"TensorRT": lambda: Part(OSError), "CUDA": lambda: Part(OSError), CPU: Part}
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(Fallback(tmp_path, places).run, [Part.work] * 8)) == {"done"}
    assert Fallback(tmp_path, places).run(Part.work) == "done"
    assert_one_warning(caplog, "TensorRT or CUDA", "(no room)", CPU)


def exported(tmp_path_factory, write, precision):
    folder = tmp_path_factory.mktemp("graph")
    export_onnx(str(write(folder / "source")), precision, folder / "export")
    return folder / "export"


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    return exported(tmp_path_factory, write_bert, "fp32")


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return exported(tmp_path_factory, write_siglip, "int8")


@pytest.fixture(scope="module")
def reranker(tmp_path_factory):
    return exported(tmp_path_factory, lambda folder: write_bert(folder, reranker=True), "fp32")


USES = {
    "text": (SentenceEmbedder, lambda model: model.embed_texts(probes.TEXTS * 4)),
    "reranker": (CrossEncoder, lambda model: model.relevance("keys", probes.TEXTS * 4)),
    "image": (SiglipEmbedder, lambda model: model.embed_pictures(probes.pictures()) @ model.embed_texts(["keys"]).T),
}


@pytest.mark.parametrize("provider", [CUDA, CORE_ML])
@pytest.mark.parametrize("good_uses", [0, 1])
@pytest.mark.parametrize("role", USES)
def test_a_provider_that_fails_in_use(request, monkeypatch, caplog, capsys, role, good_uses, provider):
    (kind, use), folder = USES[role], request.getfixturevalue(role)
    expected, fuse = use(kind(folder, ON_CPU)), install_provider(monkeypatch, provider)
    assert provider in (model := kind(folder, AUTO)).runs_on
    fuse.uses = good_uses
    capsys.readouterr()
    assert np.array_equal(use(model), expected) and np.array_equal(use(model), expected)
    at_once = len(probes.pictures()) if role == "image" else 1
    assert "CPU" in model.runs_on and 1 <= fuse.failures <= at_once and not capsys.readouterr().out
    assert_one_warning(caplog, provider, "CUBLAS failure 3")


@pytest.mark.parametrize("load", ["raises", "skipped", "works"])
@pytest.mark.parametrize("role", USES)
def test_a_provider_that_never_works_is_never_reported(request, monkeypatch, caplog, capsys, role, load):
    folder = request.getfixturevalue(role)
    install_provider(monkeypatch, CUDA, load=load).uses = 0
    capsys.readouterr()
    assert "CPU" in USES[role][0](folder, AUTO).runs_on and not capsys.readouterr().out
    assert_one_warning(caplog, CUDA)


@pytest.mark.parametrize("load", ["raises", "skipped", "works"])
def test_a_provider_that_was_named_is_an_error(text, monkeypatch, caplog, load):
    install_provider(monkeypatch, CUDA, load=load).uses = 1
    with one_line(f"{CUDA}.*models.provider to 'auto'"):
        SentenceEmbedder(text, ModelSettings(provider="cuda")).embed_texts(probes.TEXTS)
    assert not caplog.records


@pytest.mark.parametrize("provider", [CUDA, CORE_ML])
def test_a_damaged_graph_is_not_blamed_on_the_provider(text, tmp_path, monkeypatch, caplog, provider):
    graph = shutil.copytree(text, tmp_path / "text") / files.ENCODER
    graph.write_bytes(graph.read_bytes()[:5000])
    install_provider(monkeypatch, provider)
    with one_line("Cannot load.*scout models prepare"):
        SentenceEmbedder(graph.parent, AUTO)
    assert not caplog.records


def test_core_ml_gets_an_int8_graph_of_dynamic_length_only_when_named(tmp_path_factory, monkeypatch, caplog):
    folder = exported(tmp_path_factory, write_bert, "int8")
    install_provider(monkeypatch, CORE_ML)
    assert "CPU" in SentenceEmbedder(folder, AUTO).runs_on and not caplog.records
    assert CORE_ML in SentenceEmbedder(folder, ModelSettings(provider="coreml")).runs_on


def test_an_engine_that_fails_in_use(text, tmp_path, monkeypatch, caplog):
    expected, gpu = SentenceEmbedder(text, ON_CPU).embed_texts(probes.TEXTS), install_gpu(monkeypatch)
    tensorrt_engines.build_engines(text, tmp_path)
    model, named = (
        SentenceEmbedder(text, ModelSettings(cache=str(tmp_path), provider=p)) for p in ("auto", "tensorrt")
    )
    assert model.runs_on.startswith("tensorrt")
    gpu.fuse.uses = 0
    assert np.allclose(model.embed_texts(probes.TEXTS), expected, atol=1e-6) and "CPU" in model.runs_on
    with one_line("TensorRT could not run"):
        named.embed_texts(probes.TEXTS)
    assert_one_warning(caplog, "without TensorRT")
    del named
    assert not gpu.memory


def test_a_gpu_that_fails_under_the_tensorrt_provider_and_the_engine_warns_once(text, tmp_path, monkeypatch, caplog):
    expected, gpu = SentenceEmbedder(text, ON_CPU).embed_texts(probes.TEXTS), install_gpu(monkeypatch)
    tensorrt_engines.build_engines(text, tmp_path)
    shutil.copyfile(text / files.ENCODER, next(tmp_path.rglob("*.onnx")))  # The CPU cannot run the real wrapper.
    provider = install_provider(monkeypatch, TENSORRT)
    assert TENSORRT in (model := SentenceEmbedder(text, ModelSettings(cache=str(tmp_path)))).runs_on
    provider.uses = gpu.fuse.uses = 0
    assert np.allclose(model.embed_texts(probes.TEXTS), expected, atol=1e-6) and "CPU" in model.runs_on
    assert_one_warning(caplog, f"{TENSORRT} or TensorRT")


@pytest.fixture(scope="module")
def language_model(tmp_path_factory):
    folder = write_model(tmp_path_factory.mktemp("language"), spread=SPREAD)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.add_tokens(["<fake_token_around_image>", "<global-img>"], special_tokens=True)
    tokenizer.chat_template = CHATML.replace("message['content']", "(message.content[0].text or message.content)")
    tokenizer.save_pretrained(folder)
    return Checkpoint(folder)


@pytest.fixture
def policy_graph(language_model, tmp_path):
    (folder := tmp_path / "policy").mkdir()
    model, names = onnx.parser.parse_model(CACHED_GRAPH), {"past": "past_key_values.0.key", "present": "present.0.key"}
    for slot in (*model.graph.input, *model.graph.output):
        slot.name = names.get(slot.name, slot.name)
    for slots in (each for node in model.graph.node for each in (node.input, node.output)):
        slots[:] = [names.get(name, name) for name in slots]
    onnx.save(model, graph := folder / files.POLICY_GRAPH)
    gguf_files.write_vocabulary(language_model, folder / files.VOCABULARY)
    axes = dict.fromkeys(("step", "whole", "held"), (1, 1, 1000))
    described = {graph.name: tensorrt_engines.record_for_tensorrt(graph, axes, step_feed([5, 6], 0))}
    (folder / files.MANIFEST).write_text(json.dumps({"context_tokens": 1000, "graphs": described}))
    return folder


def converse(generator):
    """Long enough for several steps, with a turn that follows on and one that goes back."""
    talk = [*TALK, Message("user", "zq" * 200)]
    return [generator.generate(each, 5) for each in (talk, [*talk, Message("user", "More")], TALK)]


@pytest.mark.parametrize("good_uses", [0, 1, 4, 6, 8, 11, 13])
@pytest.mark.parametrize("accelerator", [CUDA, "tensorrt"])
def test_a_policy_graph_reads_its_cache_again(policy_graph, tmp_path, monkeypatch, caplog, accelerator, good_uses):
    expected = converse(GraphGenerator(policy_graph, ON_CPU))
    if accelerator == CUDA:
        fuse = install_provider(monkeypatch, CUDA)
    else:
        fuse = install_gpu(monkeypatch).fuse
        tensorrt_engines.build_engines(policy_graph, tmp_path)
    assert accelerator in (generator := GraphGenerator(policy_graph, ModelSettings(cache=str(tmp_path)))).runs_on
    fuse.uses = good_uses
    assert converse(generator) == expected and len(set(expected)) == 3 and "CPU" in generator.runs_on
    assert_one_warning(caplog, CPU)


@pytest.fixture
def whisper_gpu(monkeypatch):
    """As faster-whisper does, it loads without cuBLAS, and computes only when it is used. A second holds one word."""
    fuse = Fuse()

    class Whisper:
        supported_languages = ("en", "de")

        def __init__(self, folder, device, **_):
            self.model = SimpleNamespace(device=device, compute_type="int8")

        def transcribe(self, samples, **_):
            return map(self.hear, [0]), None

        def hear(self, second):
            if self.model.device == "cuda" and fuse.blows():
                raise RuntimeError("Library libcublas.so.12 is not found or cannot be loaded")
            return Word(second, second + 1, f" {second}", 1)

    def words_in(listener, parts, **_):
        return [listener._model.hear(second) for part in parts for second in range(part.end)]

    monkeypatch.setattr("egoscout.models.whisper.voiced", lambda samples: [Span(0, len(samples) // 16000)])
    monkeypatch.setattr("egoscout.models.whisper._Listener.words_in", words_in)
    monkeypatch.setattr("ctranslate2.get_cuda_device_count", lambda: 1)
    monkeypatch.setattr("egoscout.models.whisper.WhisperModel", Whisper)
    return fuse


@pytest.mark.parametrize("good_uses", [0, 1, 3])
def test_speech_that_fails_at_any_segment(whisper_gpu, tmp_path, caplog, good_uses):
    whisper_gpu.uses = good_uses
    model = WhisperTranscriber(tmp_path, AUTO)
    assert ("cuda" in model.runs_on) == bool(good_uses)
    for each in (model.speaking("de"), model):
        assert [line.text for line in each.transcribe(np.zeros(64000))] == ["0 1 2 3"]
    assert "cpu" in model.runs_on
    assert_one_warning(caplog, "libcublas.so.12")


def test_speech_insists_on_a_named_cuda_only_where_it_has_one(whisper_gpu, tmp_path, monkeypatch, caplog):
    whisper_gpu.uses = 1
    with one_line("libcublas.*models.provider"):
        WhisperTranscriber(tmp_path, ModelSettings(provider="cuda")).transcribe(np.zeros(16000))
    monkeypatch.setattr("ctranslate2.get_cuda_device_count", lambda: 0)
    assert "cpu" in WhisperTranscriber(tmp_path, ModelSettings(provider="cuda")).runs_on and not caplog.records


@pytest.fixture
def reader_gpu(monkeypatch, tmp_path):
    """A reader in `tmp_path` that says yes three times in four."""
    fuse = Fuse()

    class Translator:
        def __init__(self, folder, device, **_):
            self.device, self.compute_type = device, "int8"

        def translate_batch(self, prompts, **_):
            if self.device == "cuda" and fuse.blows():
                raise RuntimeError("CUDA failed with error out of memory")
            logits = ctranslate2.StorageView.from_array(np.log(np.float32([3, 1])))
            return [SimpleNamespace(hypotheses=[["yes"]], scores=[-0.3], logits=[[logits]])]

    Tokenizer(WordLevel({"yes": 0, "no": 1}, unk_token="no")).save(str(tmp_path / files.TOKENIZER))
    monkeypatch.setattr("ctranslate2.get_cuda_device_count", lambda: 1)
    monkeypatch.setattr("ctranslate2.Translator", Translator)
    return fuse


@pytest.mark.parametrize("good_uses", [0, 1, 2])
def test_a_reader_that_fails_at_any_use(reader_gpu, tmp_path, caplog, good_uses):
    reader_gpu.uses = good_uses
    assert ("cuda" in (reader := T5Reader(tmp_path, AUTO)).runs_on) == bool(good_uses)
    assert reader.replies("Is it on?", 1) == [Reply("yes", -0.3)]
    assert np.allclose(np.exp(reader.weigh("Is it on?", ["yes", "no"])), [0.75, 0.25])
    assert "cpu" in reader.runs_on and reader_gpu.failures == 1
    assert_one_warning(caplog, "out of memory")


@pytest.fixture(scope="module")
def gguf(language_model, tmp_path_factory):
    """A language model, with a projector beside it."""
    folder = tmp_path_factory.mktemp("gguf")
    gguf_files.write_language_model(language_model, folder / files.LANGUAGE_MODEL, "q8_0")
    vision = SIZES | {"image_size": 32, "patch_size": 8, "initializer_range": SPREAD}
    words = language_model.config | {"pad_token_id": 0}
    config = transformers.Idefics3Config(vision_config=vision, text_config=words, pad_token_id=0)
    transformers.set_seed(0)
    transformers.Idefics3ForConditionalGeneration(config).save_pretrained(source := folder / "source")
    (source / "preprocessor_config.json").write_text(json.dumps({"image_mean": [0.5] * 3, "image_std": [0.5] * 3}))
    gguf_files.write_projector(Checkpoint(source), folder / files.PROJECTOR)
    return folder / files.LANGUAGE_MODEL


@pytest.mark.parametrize(("part", "good_uses"), [("load", 0), *(("decode", uses) for uses in (0, 1, 3, 6, 8))])
def test_a_gguf_policy_that_fails_on_the_gpu(gguf, monkeypatch, caplog, part, good_uses):
    expected = converse(LlamaGenerator(gguf, ON_CPU))
    install_llama_gpu(monkeypatch, part).uses = good_uses
    assert ("GPU" in (generator := LlamaGenerator(gguf, AUTO)).runs_on) == bool(good_uses)
    assert converse(generator) == expected and "CPU" in generator.runs_on
    assert_one_warning(caplog, "without the GPU")


def test_a_prompt_too_long_for_the_gpu_stays_there(gguf, monkeypatch, caplog):
    install_llama_gpu(monkeypatch, "decode")
    with pytest.raises(ContextFullError):
        (generator := LlamaGenerator(gguf, AUTO)).generate([Message("user", "zq" * 1500)], 8)
    assert "GPU" in generator.runs_on and not caplog.records


def examine(looker):
    first, second = ([picture[::16, ::16]] for picture in probes.pictures()[:2])
    return [
        looker.look(first, "What?", 4),
        looker.weigh(second, "Is it?", ["yes", "no"]),
        looker.look(first, "Who?", 4),
    ]


@pytest.mark.parametrize("part", ["load", "projector", "picture", "decode"])
def test_a_vision_model_that_never_works_on_the_gpu(gguf, monkeypatch, caplog, part):
    expected = examine(LlamaLooker(gguf, ON_CPU))
    install_llama_gpu(monkeypatch, part).uses = 0
    assert "CPU" in (looker := LlamaLooker(gguf, AUTO)).runs_on and examine(looker) == expected
    assert_one_warning(caplog, "without the GPU")


@pytest.mark.parametrize(
    ("part", "good_uses"), [("picture", 0), ("picture", 1), ("decode", 0), ("decode", 3), ("decode", 10)]
)
def test_a_vision_model_that_fails_in_use(gguf, monkeypatch, caplog, part, good_uses):
    expected, fuse = examine(LlamaLooker(gguf, ON_CPU)), install_llama_gpu(monkeypatch, part)
    assert "GPU" in (looker := LlamaLooker(gguf, AUTO)).runs_on
    fuse.uses = good_uses
    assert examine(looker) == expected and "CPU" in looker.runs_on
    assert_one_warning(caplog, "without the GPU")


@pytest.mark.parametrize("has_amx", [True, False])
def test_only_a_build_with_amx_goes_without_extra_buffer_types(gguf, monkeypatch, has_amx):
    features = b"CPU : AVX512 = 1 | " + b"AMX_INT8 = 1 | " * has_amx + b"REPACK = 1 | "
    load, asked = llama_cpp.llama_model_load_from_file, []
    monkeypatch.setattr(llama_cpp, "llama_print_system_info", lambda: features)
    monkeypatch.setattr(
        "llama_cpp.llama_cpp.llama_model_load_from_file",
        lambda path, parameters: asked.append(parameters.use_extra_bufts) or load(path, parameters),
    )
    assert LlamaGenerator(gguf, ON_CPU).generate(TALK, 8, 'root ::= "yes"') == "yes"
    assert asked == [not has_amx]
