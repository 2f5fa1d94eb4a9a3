"""Takes the values out of each large parameter."""

from typing import Any

import torch
from torch import nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from devfix.runtime.core import private
from devfix.runtime.core.tags import origin_of, set_origin
from devfix.runtime.record.stack import all_frames, first_argument
from devfix.runtime.weightless.pages import LARGE, Layout, Pages, is_valueless


def install(pages: Pages) -> None:
    def drop_values(_module: nn.Module, _name: str, parameter: Any) -> None:
        with private.untraced():
            if _has_values(parameter) and parameter.nbytes >= LARGE:
                origin = origin_of(parameter)
                parameter.data = pages.valueless(Layout.of(parameter))
                if origin:
                    set_origin(parameter, origin)

    register_module_parameter_registration_hook(drop_values)


def _has_values(parameter: Any) -> bool:
    is_dense = type(parameter) is nn.Parameter and parameter.layout == torch.strided and parameter.is_cpu
    return is_dense and not is_valueless(parameter.untyped_storage())


def is_building_module() -> bool:
    return any(
        frame.f_code.co_name == "__init__" and isinstance(first_argument(frame), nn.Module)
        for frame in all_frames()
    )
