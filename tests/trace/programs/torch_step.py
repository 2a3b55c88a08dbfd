"""Trains a small network, replaying each step from a CUDA graph."""

import hashlib
import os

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"

import torch
from torch import nn

torch.use_deterministic_algorithms(True)
torch.manual_seed(0)
model = nn.Sequential(
    nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.Flatten(), nn.Linear(16 * 14 * 14, 10)
).cuda()
optimizer = torch.optim.Adam(model.parameters(), capturable=True)
images = torch.randn(64, 3, 16, 16).pin_memory().cuda(non_blocking=True)
targets = torch.randn(64, 10, device="cuda")


def step():
    optimizer.zero_grad()
    with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
        loss = nn.functional.mse_loss(model(images), targets)
    loss.backward()
    optimizer.step()
    return loss.detach()


side = torch.cuda.Stream()
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    first = step().item()
torch.cuda.current_stream().wait_stream(side)

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    loss = step()
for _ in range(20):
    graph.replay()
assert loss.item() < first
weights = torch.cat([weight.detach().flatten() for weight in model.parameters()]).cpu()
print(first, loss.item(), hashlib.sha256(weights.numpy().tobytes()).hexdigest())
