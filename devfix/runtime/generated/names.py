"""What a parameter is likely to take, by its name and its annotation."""

import inspect
import re
from collections.abc import Iterator

from devfix.runtime.generated.guess import BATCH, MAPPING, NAMESPACE, SIZE, Data, Value

IDENTITY, NORM = "torch.nn.Identity()", "torch.nn.BatchNorm2d"
BLOCK = "<a module class of the same file>"
LISTS = (str([SIZE] * 4), "[1, 1, 1, 1]", f"({SIZE}, {SIZE})", str([SIZE] * 3), str([SIZE] * 5), "[1, 1]")
TENSOR = Data((BATCH, SIZE, SIZE, SIZE))
ANYTHING: tuple[Value, ...] = (str(SIZE), "2", "1", LISTS[0], "None", "0.5", IDENTITY, "False", Data((SIZE,)))


def _words(pattern: str) -> re.Pattern[str]:
    """Matches a name that ends in one of these words."""
    return re.compile(rf"(?i)(.*_)?({pattern})_?\d*")


_SIZES = _words(
    r"\w*(dim|chan|chann?els?|planes?|features|feats|filters|width|hidden|classes)s?|chs?|c|nc|nf|(d|dim)_\w+"
)
_BY_NAME: tuple[tuple[re.Pattern[str], tuple[Value, ...]], ...] = (
    (_words("config|cfg|conf|args|opts?|options|hparams|hp|params|configs|settings"), (NAMESPACE, MAPPING)),
    (
        re.compile(r"(?i)(use|is|has|with|no|add|do|return|apply|enable)_.*|.*bias|pretrained|training"),
        ("False", "True"),
    ),
    (
        _words("affine|inplace|causal|bidirectional|batch_first|residual|shortcut|bn|batch_?norm"),
        ("False", "True"),
    ),
    (_words(r"\w*drop\w*|p|prob"), ("0.0", "[0.0] * 8")),
    (_words("eps|epsilon"), ("1e-6",)),
    (_words("dtype"), ("torch.float32",)),
    (_words("reduction"), ("2", "'mean'")),
    (_words("ignore_(index|label)|lb_ignore"), ("255",)),
    (_words("kernel|kernel_size|k_?size|ks|filter_size"), ("3", "1", "(3, 3)")),
    (_words("kernel_sizes|kernels"), ("[3, 3]", "[3, 3, 3, 3]", "3")),
    (_words("padding|pad"), ("1", "0", "'same'")),
    (
        _words("stride|dilation|groups?|depth|rate|expansion|mult|cardinality|reps|repeats?"),
        ("1", "2", LISTS[1]),
    ),
    (re.compile(r"(?i)(n|num)_?\w*(layers?|blocks?|stages?|levels?|stacks?)"), ("2", "1", LISTS[1])),
    (
        _words("layers|depths|blocks|strides|dilations|rates|scales|ratios|mults"),
        (LISTS[1], "2", "[1, 1]", "[1, 1, 1]"),
    ),
    (
        _words(r"n?heads?|head_num|h|k|top_?k|factor|scale|r|patch(_size|_len)?|window(_size)?"),
        ("2", "1", "4", "(2, 2)"),
    ),
    (re.compile(r"(?i)(n|num)_\w+"), (str(SIZE), "2", "1")),
    (_words("ratio"), ("1", "0.5", "2")),
    (
        _words(r"alpha|beta|gamma|lambda?|lambd|margin|momentum|temp\w*|tau|sigma|std|smooth\w*|thresh\w*"),
        ("0.5", "2"),
    ),
    (_words("weights?"), ("None", "1.0", Data((SIZE,)))),
    (_words("resolution|shape|hw|grid_size"), (f"({SIZE}, {SIZE})", str(SIZE), f"({SIZE}, {SIZE}, {SIZE})")),
    (_words("dims|sizes|list|widths"), (LISTS[0], str(SIZE))),
    (_words("norm|norm_(layer|cls|fn|type)|batchnorm"), (NORM, "torch.nn.LayerNorm", "None", "'batch'")),
    (_words(r"act\w*|nonlin\w*"), ("torch.nn.ReLU", "torch.nn.ReLU()", "'relu'", "None")),
    (_words("block|block_(cls|type|fn)"), (BLOCK,)),
    (_words("conv|conv_layer"), ("torch.nn.Conv2d",)),
    (_words("downsample|upsample"), ("None", "False")),
    (
        _words(
            "fn|func|net|network|model|module|layer|sublayer|backbone|encoder|decoder|attn|attention|teacher|student"
        ),
        (IDENTITY, BLOCK),
    ),
)
_TENSORS = _words(
    r"[xyzqkv]s?|[xy]_\w+|inputs?|inp|outputs?|out|im(g|age)?s?|video|audio|wav\w*|feat(ure)?s?|fmap|logits?|preds?|"
    r"predictions?|probs?|scores?|emb\w*|hidden(_states?)?|states?|quer(y|ies)|keys?|values?|src|tgt|memory|context|"
    r"tensor|tokens|anchors?|positives?|negatives?|b?box(es)?|points|coords|mu|logvar|latents?|skip|real|fake"
)
_LABELS = _words(r"targets?|labels?|lbs?|gts?|y|y_true|true|truth|ground_truth")
_INDICES = _words(r"ids|idxs?|inds?|index|indices|lengths|lens|t|timesteps?|steps")
_MASKS = _words(r"masks?")
_NUMBERS = re.compile(
    r"[HWDNB]|(?i:(n|num|max|min)_.*|(.*_)?(height|width|size|len|length|dim|axis|epoch|step|iter|count|n|i|bins))"
)
_DEVICE = _words("device|dev|map_location")
_GPU_SWITCH = _words("cuda|gpu")
_GPU_INDEX = _words("gpu_?id|gpu_index|device_(id|index)|local_rank")
_GPU_INDICES = _words("gpu_?ids|device_ids|gpus|devices")


def device_value(name: str, default: object = None) -> str:
    """The expression that tells this parameter the device, or an empty string if it is not about one."""
    if _DEVICE.fullmatch(name):
        return "str(device)" if isinstance(default, str) else "device"
    if _GPU_INDEX.fullmatch(name) or (_GPU_SWITCH.fullmatch(name) and type(default) is int):
        return "device.index"
    if _GPU_INDICES.fullmatch(name):
        return "[device.index]"
    if _GPU_SWITCH.fullmatch(name):
        return f"device.type {'!=' if name.startswith('no_') else '=='} 'cuda'"
    return "device.type == 'cpu'" if name in ("cpu", "use_cpu") else ""


def is_label(name: str) -> bool:
    return bool(_LABELS.fullmatch(name))


def is_mask(name: str) -> bool:
    return bool(_MASKS.fullmatch(name))


def is_tensor_name(name: str) -> bool:
    return any(each.fullmatch(name) for each in (_TENSORS, _LABELS, _MASKS))


def annotation_of(parameter: inspect.Parameter) -> str:
    note = parameter.annotation
    return "" if note is parameter.empty else note.__name__ if isinstance(note, type) else str(note)


def values_for(name: str, annotation: str = "", *, is_input: bool = False) -> list[Value]:
    """Best first. `is_input`: it is given to the call, and not to a constructor."""
    if told := device_value(name):
        return [told]
    by_name = next((values for pattern, values in _BY_NAME if pattern.fullmatch(name)), ())
    if _SIZES.fullmatch(name) and not (by_name and by_name[0] in ("False", LISTS[0])):
        by_name = (str(SIZE), "3", LISTS[0])
    if is_input:
        if _NUMBERS.fullmatch(name):
            by_name = (*(("1",) if name in ("dim", "axis") else ()), str(SIZE), LISTS[2], "2")
        elif _INDICES.fullmatch(name) or is_mask(name):
            by_name = (Data(TENSOR.shape, "bool" if is_mask(name) else "long"), "None")
        elif is_tensor_name(name) or not by_name or by_name[0] == "None":
            by_name = (TENSOR, *by_name)
    return list(dict.fromkeys([*_by_annotation(annotation, by_name, is_input), *by_name, *ANYTHING]))


def _by_annotation(annotation: str, by_name: tuple[Value, ...], is_input: bool) -> Iterator[Value]:
    is_list = bool(re.match(r"(?i)(typing\.)?(Optional\[)?(typing\.)?(list|tuple|sequence)", annotation))
    if literal := re.search(r"Literal\[('[^']*')", annotation):
        yield literal[1]
    elif "Tensor" in annotation:
        named = next(
            (each for each in by_name if isinstance(each, Data)), TENSOR if is_input else Data((SIZE,))
        )
        yield Data(named.shape, "long" if "Long" in annotation else named.kind, 2 * is_list)
    elif is_list:
        if "float" in annotation:
            yield "[0.25, 0.5]"
        yield LISTS[2] if re.search(r"\[int, int\]", annotation) else LISTS[0] if not by_name else by_name[0]
        yield from LISTS
    elif annotation == "int":
        yield next((each for each in by_name if str(each).isdigit()), str(SIZE))
    elif annotation == "float":
        yield next((each for each in by_name if str(each)[0].isdigit()), "0.5")
    elif annotation == "bool":
        yield "False"
    elif annotation == "Module":
        yield IDENTITY
