"""The functions that draw from a random number generator, of which each device has its own."""

from devfix.runtime.core.tables import names

_RANDOM = names("""
    rand randn randint randperm rand_like randn_like randint_like random uniform normal log_normal cauchy
    exponential geometric bernoulli multinomial poisson binomial _standard_gamma _sample_dirichlet
    kaiming_uniform gumbel_softmax rrelu fractional_max_pool2d fractional_max_pool3d svd_lowrank
    pca_lowrank scaled_dot_product_attention multi_head_attention_forward lstm gru rnn_tanh rnn_relu
""")


def is_random(op: str) -> bool:
    return op.removesuffix("_") in _RANDOM or "dropout" in op
