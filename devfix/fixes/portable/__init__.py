"""`--portable`: every hard-coded use of CUDA in the project, whether or not it ran."""
