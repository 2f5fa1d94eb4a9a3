"""Which mixes of devices CUDA accepts, and what it says of the others. Nothing here runs an operator."""
