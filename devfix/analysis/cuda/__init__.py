"""Where the source needs CUDA, which GPU each place means, and which code first asks whether there is one."""
