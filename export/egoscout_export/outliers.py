"""Rewrites a SigLIP tower so that it computes the same, but survives one int8 scale for each activation.

Two kinds of outlier ruin such a scale: a few channels after each layer norm, and a few tokens inside each MLP.
"""

from typing import Any

import torch

LEAST_TOKEN_SCALE = 0.2


class _ScaledByToken(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, linear: Any) -> None:
        super().__init__()
        self.linear = linear

    def forward(self, states: Any) -> Any:
        scale = states.amax(-1, keepdim=True).clamp(min=LEAST_TOKEN_SCALE)
        return torch.nn.functional.linear(states / scale, self.linear.weight) * scale + self.linear.bias


def tame(tower: Any, calibration: Any) -> None:
    """Centres each normed channel and moves half its range into the next weights, as SmoothQuant does."""
    readers: dict[Any, tuple[Any, ...]] = {}
    for layer in tower.encoder.layers:
        attention = layer.self_attn
        readers[layer.layer_norm1] = (attention.q_proj, attention.k_proj, attention.v_proj)
        readers[layer.layer_norm2] = (layer.mlp.fc1,)
        layer.mlp.fc2 = _ScaledByToken(layer.mlp.fc2)
    seen: dict[Any, Any] = {}
    hooks = [
        norm.register_forward_hook(lambda norm, _, out: seen.update({norm: out.flatten(0, 1)})) for norm in readers
    ]
    with torch.no_grad():
        tower(calibration)
        for hook in hooks:
            hook.remove()
        for norm, linears in readers.items():
            centre = (seen[norm].amax(0) + seen[norm].amin(0)) / 2
            reach = (seen[norm] - centre).abs().amax(0)
            weights = torch.cat([linear.weight for linear in linears]).abs().amax(0)
            scale = (reach.clamp(min=1e-3) / weights.clamp(min=1e-3)).sqrt()
            norm.weight /= scale
            norm.bias.copy_((norm.bias - centre) / scale)
            for linear in linears:
                linear.bias += linear.weight @ centre
                linear.weight *= scale
