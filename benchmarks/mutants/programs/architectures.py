"""Tiny models of public architectures from Transformers, and the means to cut one over two GPUs."""

import torch
import transformers
from torch import nn

_TEXT = {"vocab_size": 50, "hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2}
_ENCODER = _TEXT | {"intermediate_size": 32}
_DECODER = _ENCODER | {"num_key_value_heads": 2, "pad_token_id": 0}
_PATCHES = {"image_size": 16, "patch_size": 8, "hidden_size": 16, "num_hidden_layers": 4}
_STAGES = {"hidden_sizes": [8, 8, 16, 16], "depths": [1, 1, 1, 1]}

ARCHITECTURES = {
    "bert": ("BertForSequenceClassification", _ENCODER),
    "distilbert": ("DistilBertForSequenceClassification", _TEXT | {"hidden_dim": 32}),
    "gpt2": ("GPT2ForSequenceClassification", _TEXT | {"pad_token_id": 0}),
    "llama": ("LlamaForSequenceClassification", _DECODER),
    "opt": ("OPTForSequenceClassification", _TEXT | {"ffn_dim": 32, "word_embed_proj_dim": 16}),
    "vit": ("ViTForImageClassification", _PATCHES | {"num_attention_heads": 2, "intermediate_size": 32}),
    "resnet": ("ResNetForImageClassification", _STAGES | {"embedding_size": 8}),
    "convnext": ("ConvNextForImageClassification", _STAGES),
    "regnet": ("RegNetForImageClassification", _STAGES | {"embedding_size": 8, "groups_width": 4}),
    "poolformer": ("PoolFormerForImageClassification", _STAGES),
}


def build(name):
    kind, settings = ARCHITECTURES[name]
    model_class = getattr(transformers, kind)
    torch.manual_seed(0)
    return model_class(model_class.config_class(**settings)).eval()


def batch(model):
    """Inputs, a mask for them if they are text, and labels."""
    numbers = torch.Generator().manual_seed(1)
    labels = torch.tensor([0, 1])
    if model.main_input_name == "pixel_values":
        side = 16 if hasattr(model.config, "num_attention_heads") else 64
        return torch.randn(2, 3, side, side, generator=numbers), None, labels
    mask = torch.tensor([[1, 1, 1, 1], [1, 1, 1, 0]])
    return torch.randint(2, 50, (2, 4), generator=numbers), mask, labels


def blocks(model):
    """The first list of four blocks that the model runs through."""
    return next(each for each in model.modules() if isinstance(each, nn.ModuleList) and len(each) == 4)


def cut(model, boundary):
    """Puts all that runs before that block on the first GPU, and the rest on the second."""
    order = []
    hooks = [
        each.register_forward_pre_hook(lambda module, _: order.append(module)) for each in model.modules()
    ]
    inputs, mask, _ = batch(model)
    with torch.no_grad():
        model(inputs) if mask is None else model(inputs, attention_mask=mask)
    for hook in hooks:
        hook.remove()
    model.to("cuda:0")
    for module in order[order.index(blocks(model)[boundary]) :]:
        module.to("cuda:1")
