"""From NVIDIA's headers to spec/cuda.json. Nothing outside this package knows libclang."""
