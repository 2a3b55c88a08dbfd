"""Fits a small network with a compiled gradient step."""

import hashlib
import os

os.environ["JAX_PLATFORMS"] = "cuda"
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
# Timing would otherwise choose among kernels that round differently.
os.environ["XLA_FLAGS"] = "--xla_gpu_autotune_level=0"

import jax
import jax.numpy as jnp

inputs, *weights = jax.random.normal(jax.random.key(0), (3, 128, 128)) / 8


def error(weights):
    return jnp.mean((jnp.tanh(inputs @ weights[0]) @ weights[1] - inputs) ** 2)


@jax.jit
def step(weights):
    loss, slopes = jax.value_and_grad(error)(weights)
    return loss, [weight - slope for weight, slope in zip(weights, slopes, strict=True)]


first, weights = step(weights)
for _ in range(20):
    last, weights = step(weights)
assert last < first
print(first, last, hashlib.sha256(jax.device_get(weights[0]).tobytes()).hexdigest())
