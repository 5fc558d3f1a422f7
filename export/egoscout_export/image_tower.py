"""SigLIP's image tower, rewritten for ONNX Runtime on a CPU, and able to merge tokens as it goes.

Merging follows ToMe (Bolya et al., 2023): a merged token is the mean of its members, and weighs in attention as all of
them did. It departs from the paper in which tokens go: those that get little attention and lie near one that gets more.
"""

from collections.abc import Mapping
from typing import Any

import torch

GLANCE = {4 / 12: 0.8, 6 / 12: 0.6, 8 / 12: 0.44, 10 / 12: 0.34}
"""For a depth, the share of the tokens that go on. Merging in the first layers costs far more than it saves."""


class _FastGelu(torch.autograd.Function):  # type: ignore[misc]
    """One operator of ONNX Runtime's. Traced as it is written, it would be eight."""

    @staticmethod
    def forward(_context: Any, states: Any) -> Any:
        return torch.nn.functional.gelu(states, approximate="tanh")

    @staticmethod
    def symbolic(graph: Any, states: Any) -> Any:
        return graph.op("com.microsoft::FastGelu", states).setType(states.type())


class _Layer(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, layer: Any, activation: str, tokens_kept: int | None) -> None:
        super().__init__()
        self.layer, self.tokens_kept = layer, tokens_kept
        self.activate = _FastGelu.apply if activation == "gelu_pytorch_tanh" else layer.mlp.activation_fn

    def forward(self, states: Any, sizes: Any) -> tuple[Any, Any]:
        """`sizes` counts the patches in each token, and is None until some are merged."""
        layer, attention, tokens = self.layer, self.layer.self_attn, int(states.shape[1])
        normed = layer.layer_norm1(states)
        projected = [linear(normed) for linear in (attention.q_proj, attention.k_proj, attention.v_proj)]
        queries, keys, values = (each.view(tokens, attention.num_heads, -1).transpose(0, 1) for each in projected)
        weights = _attention(queries @ keys.transpose(1, 2) * attention.scale, sizes)
        states = states + attention.out_proj((weights @ values).transpose(0, 1).reshape(1, tokens, -1))
        if self.tokens_kept:
            sizes = torch.ones(tokens) if sizes is None else sizes
            members = _members(projected[1][0], sizes @ weights.mean(0), self.tokens_kept) * sizes
            sizes = members.sum(1)
            states = (members / sizes[:, None]) @ states
        return states + layer.mlp.fc2(self.activate(layer.mlp.fc1(layer.layer_norm2(states)))), sizes


def _attention(logits: Any, sizes: Any) -> Any:
    return (logits if sizes is None else logits + sizes.log()).softmax(-1)


def _members(keys: Any, attention: Any, count: int) -> Any:
    """For each of the `count` tokens that stay, a row with 1 for itself and for each token that joins it."""
    keys = torch.nn.functional.normalize(keys, dim=-1)
    distances = (1 - keys @ keys.T).clamp(min=1e-5)
    attention = attention * torch.linspace(1, 1.001, len(keys))  # Of tokens that tie, only one must be the best.
    # No two keys are further apart than 2, so the token with the most attention always stays.
    to_a_better = torch.where(attention[None] > attention[:, None], distances, 4).amin(1)
    kept = (to_a_better * attention).topk(count).indices
    nearest_kept = (distances - torch.eye(len(keys)))[kept].argmin(0)
    return (nearest_kept[None] == torch.arange(count)[:, None]).float()


class ImageTower(torch.nn.Module):  # type: ignore[misc]
    """For one picture at a time. Without `merging`, it computes what the original does."""

    def __init__(self, tower: Any, merging: Mapping[float, float] | None = None) -> None:
        super().__init__()
        self.embeddings, self.post_layernorm, self.head = tower.embeddings, tower.post_layernorm, tower.head
        layers, patches = tower.encoder.layers, tower.embeddings.num_patches
        kept = {round(depth * len(layers)): round(share * patches) for depth, share in (merging or {}).items()}
        self.layers = torch.nn.ModuleList(
            _Layer(layer, tower.config.hidden_act, kept.get(number)) for number, layer in enumerate(layers, 1)
        )
        self.pooling = _Pooling(tower.head.attention, tower.head.probe)

    def forward(self, pixels: Any) -> Any:
        states, sizes = self.embeddings(pixels), None
        for layer in self.layers:
            states, sizes = layer(states, sizes)
        pooled = self.pooling(self.post_layernorm(states), sizes)
        return (pooled + self.head.mlp(self.head.layernorm(pooled)))[0]


class _Pooling(torch.nn.Module):  # type: ignore[misc]
    """The head's attention. Its one query is a constant, so no token need be projected to a key or a value."""

    def __init__(self, attention: Any, probe: Any) -> None:
        super().__init__()
        heads, width = attention.num_heads, attention.embed_dim
        to_queries, to_keys, to_values = attention.in_proj_weight.detach().chunk(3)
        query_bias, _, value_bias = attention.in_proj_bias.detach().chunk(3)
        query = (to_queries @ probe.detach()[0, 0] + query_bias).view(heads, 1, -1) * attention.head_dim**-0.5
        self.register_buffer("sought", (query @ to_keys.view(heads, -1, width))[:, 0])
        self.register_buffer("to_values", to_values.view(heads, -1, width).clone())
        self.register_buffer("value_bias", value_bias.clone())
        self.head_output = attention.out_proj

    def forward(self, states: Any, sizes: Any) -> Any:
        mixed = _attention(self.sought @ states[0].T, sizes) @ states[0]
        return self.head_output((self.to_values @ mixed[:, :, None]).view(1, 1, -1) + self.value_bias)
