"""GGUF files of real architectures, with random weights, small enough to write and run in a test.

A token is one byte, so a text takes about four times as many as in a real model. Replies are letters and digits that
never end by themselves.
"""

from pathlib import Path

import gguf
import numpy as np

MODEL, PROJECTOR = "Qwen3VL-2B-Instruct-Q4_K_M.gguf", "mmproj-Qwen3VL-2B-Instruct-F16.gguf"
CHATML = (
    "{% for message in messages %}{{ '<|im_start|>' + message['role'] + '\n' + message['content'] + '<|im_end|>\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)
MARKERS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<|vision_start|>", "<|vision_end|>", "<|image_pad|>"]
WIDTH, HEADS, HEAD_WIDTH, INNER_WIDTH = 32, 2, 16, 64
VISION_WIDTH, PATCH, GRID = 16, 16, 8


def write_qwen3_vl(folder, template=CHATML) -> Path:
    """Writes a model and its projector under the names that Qwen publishes, and returns the model's path."""
    (folder := Path(folder)).mkdir(parents=True, exist_ok=True)
    file = _LanguageFile(folder / MODEL, "qwen3vl", [1, 1], template)
    file.add_rope_dimension_sections([4, 2, 2, 0])
    file.add_num_deepstack_layers(1)
    file.norm("output_norm", WIDTH)
    file.finish()
    _write_merger(folder / PROJECTOR)
    return folder / MODEL


def write_lfm2(folder) -> Path:
    """A hybrid, whose convolutions keep a state that cannot be rolled back. It borrows Qwen's kind of projector."""
    (folder := Path(folder)).mkdir(parents=True, exist_ok=True)
    file = _LanguageFile(folder / "lfm2.gguf", "lfm2", [0, 1, 0], CHATML)
    file.add_shortconv_l_cache(3)
    file.norm("token_embd_norm", WIDTH)
    file.finish()
    _write_merger(folder / "mmproj-lfm2.gguf", deepstack=False)
    return folder / "lfm2.gguf"


class _File(gguf.GGUFWriter):
    def __init__(self, path, architecture):
        super().__init__(path, architecture)
        self.random = np.random.default_rng(0)

    def weights(self, *shape):
        """Scaled so that a layer keeps its input's size."""
        return (self.random.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))).astype(np.float32)

    def linear(self, name, outputs, inputs, *, bias=False):
        self.add_tensor(f"{name}.weight", self.weights(outputs, inputs))
        if bias:
            self.add_tensor(f"{name}.bias", self.weights(outputs) / 10)

    def norm(self, name, width, *, bias=False, gain=1):
        self.add_tensor(f"{name}.weight", np.full(width, gain, np.float32))
        if bias:
            self.add_tensor(f"{name}.bias", np.zeros(width, np.float32))

    def finish(self):
        self.write_header_to_file()
        self.write_kv_data_to_file()
        self.write_tensors_to_file()
        self.close()


class _LanguageFile(_File):
    def __init__(self, path, architecture, key_heads, template):
        """A layer without key heads is a convolution."""
        super().__init__(path, architecture)
        self.add_block_count(len(key_heads))
        self.add_context_length(32768)
        self.add_embedding_length(WIDTH)
        self.add_feed_forward_length(INNER_WIDTH)
        self.add_head_count(HEADS)
        self.add_head_count_kv(key_heads)
        self.add_key_length(HEAD_WIDTH)
        self.add_value_length(HEAD_WIDTH)
        self.add_rope_freq_base(10000)
        self.add_layer_norm_rms_eps(1e-6)
        self.add_chat_template(template)
        self._add_vocabulary()
        for index, heads in enumerate(key_heads):
            self._add_layer(f"blk.{index}", heads)

    def _add_vocabulary(self):
        shown = [*range(33, 127), *range(161, 173), *range(174, 256)]
        hidden = [byte for byte in range(256) if byte not in shown]
        spellings = [chr(byte if byte in shown else 256 + hidden.index(byte)) for byte in range(256)]
        # llama.cpp wants at least one merge, so two bytes that UTF-8 never holds are joined.
        tokens = [*spellings, "þÿ", *MARKERS]
        self.add_tokenizer_model("gpt2")
        self.add_tokenizer_pre("qwen2")
        self.add_token_list(tokens)
        self.add_token_types([gguf.TokenType.CONTROL if text in MARKERS else gguf.TokenType.NORMAL for text in tokens])
        self.add_token_merges(["þ ÿ"])
        self.add_bos_token_id(tokens.index("<|endoftext|>"))
        self.add_eos_token_id(tokens.index("<|im_end|>"))
        self.add_add_bos_token(False)
        self.add_tensor("token_embd.weight", self.weights(len(tokens), WIDTH) * 4)
        is_written = np.array([[text.isascii() and text.isalnum()] for text in tokens])
        self.add_tensor("output.weight", self.weights(len(tokens), WIDTH) * 3 * is_written)

    def _add_layer(self, name, key_heads):
        self.norm(f"{name}.attn_norm", WIDTH)
        if key_heads:
            self.linear(f"{name}.attn_q", HEADS * HEAD_WIDTH, WIDTH)
            self.linear(f"{name}.attn_k", key_heads * HEAD_WIDTH, WIDTH)
            self.linear(f"{name}.attn_v", key_heads * HEAD_WIDTH, WIDTH)
            self.linear(f"{name}.attn_output", WIDTH, HEADS * HEAD_WIDTH)
            # Sharp attention, so that a token in the wrong place shows in the scores.
            self.norm(f"{name}.attn_q_norm", HEAD_WIDTH, gain=3)
            self.norm(f"{name}.attn_k_norm", HEAD_WIDTH)
        else:
            self.linear(f"{name}.shortconv.conv", WIDTH, 3)
            self.linear(f"{name}.shortconv.in_proj", 3 * WIDTH, WIDTH)
            self.linear(f"{name}.shortconv.out_proj", WIDTH, WIDTH)
        self.norm(f"{name}.ffn_norm", WIDTH)
        self.linear(f"{name}.ffn_gate", INNER_WIDTH, WIDTH)
        self.linear(f"{name}.ffn_up", INNER_WIDTH, WIDTH)
        self.linear(f"{name}.ffn_down", WIDTH, INNER_WIDTH)


def _write_merger(path, *, deepstack=True):
    """As in the real one, a picture takes a token for each 32 by 32 pixels."""
    file, width, merged = _File(path, "clip"), VISION_WIDTH, 4 * VISION_WIDTH
    file.add_clip_has_vision_encoder(True)
    file.add_clip_projector_type(gguf.VisionProjectorType.QWEN3VL)
    file.add_vision_projection_dim(WIDTH)
    file.add_vision_image_size(GRID * PATCH)
    file.add_vision_patch_size(PATCH)
    file.add_vision_spatial_merge_size(2)
    file.add_vision_embedding_length(width)
    file.add_vision_feed_forward_length(2 * width)
    file.add_vision_block_count(1)
    file.add_vision_head_count(1)
    file.add_vision_attention_layernorm_eps(1e-6)
    file.add_vision_use_gelu(True)
    file.add_vision_image_mean([0.5] * 3)
    file.add_vision_image_std([0.5] * 3)
    file.add_vision_is_deepstack_layers([deepstack])
    for name in ("v.patch_embd.weight", "v.patch_embd.weight.1"):
        file.add_tensor(name, file.weights(width, 3, PATCH, PATCH).astype(np.float16))
    file.add_tensor("v.patch_embd.bias", file.weights(width) / 10)
    file.linear("v.position_embd", GRID**2, width)
    for name in ("v.blk.0.ln1", "v.blk.0.ln2", "v.post_ln"):
        file.norm(name, width, bias=True)
    file.linear("v.blk.0.attn_qkv", 3 * width, width, bias=True)
    file.linear("v.blk.0.attn_out", width, width, bias=True)
    file.linear("v.blk.0.ffn_up", 2 * width, width, bias=True)
    file.linear("v.blk.0.ffn_down", width, 2 * width, bias=True)
    file.linear("mm.0", merged, merged, bias=True)
    file.linear("mm.2", WIDTH, merged, bias=True)
    if deepstack:
        file.norm("v.deepstack.0.norm", merged, bias=True)
        file.linear("v.deepstack.0.fc1", merged, merged, bias=True)
        file.linear("v.deepstack.0.fc2", WIDTH, merged, bias=True)
    file.finish()
