"""Dynamic quantization has kernels for the CPU only."""

from devfix.runtime.core.tables import names

_QUANTIZED = names("""
    linear_dynamic linear_relu_dynamic linear_dynamic_fp16 linear_relu_dynamic_fp16 linear_prepack_fp16
    conv1d_dynamic conv2d_dynamic conv3d_dynamic conv_transpose1d_dynamic conv_transpose2d_dynamic
    conv_transpose3d_dynamic quantized_lstm_cell_dynamic quantized_gru_cell_dynamic
    quantized_rnn_relu_cell_dynamic quantized_rnn_tanh_cell_dynamic make_quantized_cell_params
    make_quantized_cell_params_dynamic embedding_byte embedding_4bit embedding_bag_byte embedding_bag_4bit
    embedding_bag_prepack embedding_bag_byte_prepack embedding_bag_4bit_prepack embedding_bag_2bit_prepack
""")
WITHOUT_CUDA_KERNEL = frozenset(
    {("quantized", name) for name in _QUANTIZED} | {("aten", "quantized_lstm"), ("aten", "quantized_gru")}
)
"""By namespace and name."""
