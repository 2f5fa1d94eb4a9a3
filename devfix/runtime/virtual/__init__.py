"""Virtual CUDA: GPUs that are labels on real CPU tensors."""
