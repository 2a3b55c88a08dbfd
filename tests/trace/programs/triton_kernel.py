"""Compiles and launches a softmax kernel."""

import hashlib

import torch
import triton
import triton.language as tl


@triton.jit
def softmax(source, target, width: tl.constexpr):
    row = tl.program_id(0) * width + tl.arange(0, width)
    values = tl.load(source + row)
    powers = tl.exp(values - tl.max(values, axis=0))
    tl.store(target + row, powers / tl.sum(powers, axis=0))


torch.manual_seed(0)
source = torch.randn(256, 1024, device="cuda")
target = torch.empty_like(source)
softmax[(256,)](source, target, 1024)
torch.testing.assert_close(target, source.softmax(dim=1))
print(hashlib.sha256(target.cpu().numpy().tobytes()).hexdigest())
