"""Running the linear layers of the transformer's blocks in fp8, through torchao."""

from importlib.util import find_spec

import torch
from diffusers import WanTransformer3DModel

from worldeval.errors import WorldEvalError


def require(precision: str) -> None:
    """What torchao would otherwise assert, after the weights have loaded."""
    if not find_spec("torchao"):
        raise WorldEvalError("generate.fp8 needs torchao. Install WorldEval's extra: `pip install '.[fp8]'`.")
    if not torch.cuda.is_available() or torch.cuda.get_device_capability() < (8, 9):
        raise WorldEvalError("generate.fp8 needs a GPU of compute capability 8.9 or more. Set it to false here.")
    if precision != "bf16":
        raise WorldEvalError("generate.fp8 needs model.precision to be bf16. Change one of them.")


def quantise(transformer: WanTransformer3DModel) -> None:
    from torchao.quantization import Float8DynamicActivationFloat8WeightConfig, PerRow, quantize_

    layers = [each for each in transformer.blocks.modules() if isinstance(each, torch.nn.Linear)]
    if any(size % 16 for layer in layers for size in layer.weight.shape):  # torchao would skip them
        raise WorldEvalError("generate.fp8 needs a model whose widths are multiples of 16. Set it to false.")
    # Torchao's own settings for the compiler would also change the samplers that have no fp8.
    config = Float8DynamicActivationFloat8WeightConfig(granularity=PerRow(), set_inductor_config=False)
    quantize_(torch.nn.ModuleList(layers), config)
