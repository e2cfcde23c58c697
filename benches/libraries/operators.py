"""Operators of fla-core and liger-kernel, forward and backward, as any program calls them. Nothing here knows
of us.

    python operators.py [--tokens N] [--device npu] [NAME ...]

A NAME is an operator, `fla` or `liger`.
"""

from __future__ import annotations

import argparse
import importlib
import sys
import traceback
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F

HEADS, HEAD_SIZE, WIDTH, VOCABULARY = 2, 64, 512, 4096


class Inputs:
    def __init__(self, tokens: int, device: str) -> None:
        self.tokens, self.device = tokens, device

    def real(self, *shape: int, dtype: Any = torch.bfloat16, then: Callable[[Any], Any] = torch.clone) -> Any:
        return then(torch.randn(*shape)).to(self.device, dtype).requires_grad_()

    def rows(self, width: int = WIDTH, **how: Any) -> Any:
        return self.real(self.tokens, width, **how)

    def heads(self, *last: int, **how: Any) -> Any:
        return self.real(1, self.tokens, HEADS, *last, **how)

    def qkv(self) -> list[Any]:
        unit = [self.heads(HEAD_SIZE, then=lambda x: F.normalize(x, dim=-1)) for _ in "qk"]
        return [*unit, self.heads(HEAD_SIZE)]

    def decay(self, *last: int) -> Any:
        return self.heads(*last, dtype=torch.float32, then=lambda x: F.logsigmoid(x) / 8)

    def beta(self) -> Any:
        return self.heads(then=torch.sigmoid)

    def labels(self) -> Any:
        return torch.randint(VOCABULARY, (self.tokens,)).to(self.device)

    def log_probabilities(self) -> Any:
        return self.rows(VOCABULARY, dtype=torch.float32, then=lambda x: x.log_softmax(-1))

    def rotation(self) -> list[Any]:
        tables = [self.real(1, self.tokens, HEAD_SIZE).detach() for _ in "cs"]
        return [*(self.heads(HEAD_SIZE).transpose(1, 2) for _ in "qk"), *tables]


def call(path: str, *arguments: Any, **keywords: Any) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(module), name)(*arguments, **keywords)


def liger(name: str, *arguments: Any, **keywords: Any) -> Any:
    return call(f"liger_kernel.transformers.functional.liger_{name}", *arguments, **keywords)


def packed(x: Inputs) -> Any:
    return torch.tensor([0, x.tokens // 3, x.tokens], dtype=torch.int64, device=x.device)


OPERATORS: dict[str, Callable[[Inputs], Any]] = {
    "fla.gated_delta_rule": lambda x: call("fla.ops.chunk_gated_delta_rule", *x.qkv(), x.decay(), x.beta()),
    "fla.gated_delta_rule_packed": lambda x: call(
        "fla.ops.chunk_gated_delta_rule", *x.qkv(), x.decay(), x.beta(), cu_seqlens=packed(x)
    ),
    "fla.kda": lambda x: call("fla.ops.chunk_kda", *x.qkv(), x.decay(HEAD_SIZE), x.beta()),
    "fla.gla": lambda x: call("fla.ops.chunk_gla", *x.qkv(), x.decay(HEAD_SIZE)),
    "fla.simple_gla": lambda x: call("fla.ops.chunk_simple_gla", *x.qkv(), x.decay()),
    "fla.recurrent_simple_gla": lambda x: call("fla.ops.fused_recurrent_simple_gla", *x.qkv(), x.decay()),
    "fla.l2norm": lambda x: call("fla.modules.norm.l2norm.l2norm", x.rows()),
    "fla.layer_norm": lambda x: call(
        "fla.modules.norm.layernorm.layer_norm", x.rows(), x.real(WIDTH), x.real(WIDTH)
    ),
    "fla.rms_norm_gated": lambda x: call(
        "fla.modules.norm.fused_norm_gate.rms_norm_gated", x.rows(), x.rows(), x.real(WIDTH), None
    ),
    "fla.swiglu": lambda x: call("fla.modules.activations.swiglu", x.rows(), x.rows()),
    "fla.sigmoid": lambda x: call("fla.modules.activations.sigmoid", x.rows()),
    "fla.rotary": lambda x: call(
        "fla.modules.rotary.rotary_embedding",
        x.heads(HEAD_SIZE),
        *(x.rows(HEAD_SIZE // 2).detach() for _ in "cs"),
    ),
    "fla.causal_conv1d": lambda x: call(
        "fla.modules.causal_conv1d.causal_conv1d",
        x.real(1, x.tokens, WIDTH),
        x.real(WIDTH, 4),
        activation="silu",
    ),
    "fla.cross_entropy": lambda x: call(
        "fla.modules.fused_cross_entropy.cross_entropy_loss", x.rows(VOCABULARY), x.labels()
    ),
    "fla.linear_cross_entropy": lambda x: call(
        "fla.modules.fused_linear_cross_entropy.fused_linear_cross_entropy_loss",
        x.rows(),
        x.labels(),
        x.real(VOCABULARY, WIDTH),
    ),
    "liger.rms_norm": lambda x: liger("rms_norm", x.rows(), x.real(WIDTH), 1e-6),
    "liger.fused_add_rms_norm": lambda x: liger(
        "fused_add_rms_norm", x.rows(), x.rows(), x.real(WIDTH), 1e-6
    ),
    "liger.layer_norm": lambda x: liger("layer_norm", x.rows(), x.real(WIDTH), x.real(WIDTH), 1e-6),
    "liger.group_norm": lambda x: liger(
        "group_norm", x.real(4, 8, x.tokens), x.real(8), x.real(8), 8, 2, 1e-6
    ),
    "liger.poly_norm": lambda x: liger("poly_norm", x.rows(), x.real(3), x.real(1)[0]),
    "liger.dyt": lambda x: liger("dyt", x.rows(), x.real(1), x.real(WIDTH), x.real(WIDTH)),
    "liger.swiglu": lambda x: liger("swiglu", x.rows(), x.rows()),
    "liger.geglu": lambda x: liger("geglu", x.rows(), x.rows()),
    "liger.softmax": lambda x: liger("softmax", x.rows()),
    "liger.sparsemax": lambda x: liger("sparsemax", x.rows(dtype=torch.float32)),
    "liger.rope": lambda x: liger("rope", *x.rotation()),
    "liger.cross_entropy": lambda x: liger("cross_entropy", x.rows(VOCABULARY), x.labels()),
    "liger.linear_cross_entropy": lambda x: liger(
        "fused_linear_cross_entropy", x.rows(), x.real(VOCABULARY, WIDTH), x.labels()
    ),
    "liger.kl_div": lambda x: liger("kl_div", x.log_probabilities(), x.log_probabilities().detach().exp()),
    "liger.jsd": lambda x: liger("jsd", x.log_probabilities(), x.log_probabilities().detach()),
    "liger.tvd": lambda x: liger("tvd", x.log_probabilities().exp(), x.log_probabilities().detach().exp()),
}


def step(name: str, inputs: Inputs) -> None:
    results = OPERATORS[name](inputs)
    outputs = [
        one
        for one in (results if isinstance(results, tuple) else [results])
        if getattr(one, "requires_grad", False)
    ]
    torch.autograd.backward(outputs, [torch.randn(one.shape).to(one) for one in outputs])


def triton_us(name: str, inputs: Inputs) -> float:
    """The time that one step spends in Triton kernels on a GPU."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(10):
            step(name, inputs)
    return (
        float(sum(event.device_time_total for event in profile.key_averages() if event.key.isidentifier()))
        / 10
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["fla", "liger"])
    parser.add_argument("--tokens", type=int, default=200)
    parser.add_argument("--device", default="npu")
    parser.add_argument("--time", action="store_true", help="on a GPU, also time ten more steps")
    args = parser.parse_args()
    if args.device == "npu":
        importlib.import_module("torch_npu")
    failed = []
    for name in (name for name in OPERATORS if {name, name.partition(".")[0]} & set(args.names)):
        torch.manual_seed(0)
        try:
            step(name, Inputs(args.tokens, args.device))
            if args.time:
                print(f"{name}: {triton_us(name, Inputs(args.tokens, args.device)):.1f} us in Triton kernels")
        except Exception:
            traceback.print_exc(limit=-4)
            failed.append(name)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
