"""`flex_attention` runs as the ordinary calls that it stands for.

So its `score_mod` and `mask_mod` are checked like any other code, and autograd reaches what they capture.
"""

from typing import Any

import torch

from devfix.common.device_names import type_of
from devfix.runtime.core.arguments import Args, Kwargs
from devfix.runtime.core.import_hooks import after_import
from devfix.runtime.core.private import attention
from devfix.runtime.core.tags import device_of
from devfix.runtime.session import Session


def install(session: Session) -> None:
    def run(func: Any, args: Args, kwargs: Kwargs) -> Any:
        kind = type_of(device_of(args[0]))
        with session.intercepting():
            if torch.is_autocast_enabled(kind) and attention.flex_casts_under_autocast():
                dtype = torch.get_autocast_dtype(kind)
                inputs = [each if each.dtype is torch.float64 else each.to(dtype) for each in args[:3]]
                with torch.autocast(kind, enabled=False):
                    return run(func, (*inputs, *args[3:]), kwargs)
            output, log_sums, *maxima = attention.dense_flex_attention(*args, **kwargs)
            return output, log_sums, *(each.detach() for each in maxima)

    after_import(attention.FLEX_MODULE, lambda _: session.handle(attention.flex_operator(), run))
