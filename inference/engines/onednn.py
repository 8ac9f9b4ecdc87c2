"""A classifier that multiplies with oneDNN, in fp32.

torch's own fp32 products use MKL, which leaves AVX-512 unused on AMD's processors.
"""

import copy

import torch
from torch import Tensor, nn

from model import TranslationModel


class OneDnnLinear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias

    def forward(self, inputs: Tensor) -> Tensor:
        product = torch.ops.mkldnn._linear_pointwise
        outputs: Tensor = product(inputs, self.weight, self.bias, "none", [], "")
        return outputs


def with_onednn_classifier(network: TranslationModel) -> TranslationModel:
    """Return a view of the network with the faster classifier, if it has a plain linear one."""
    classifier, is_faster = network.classifier, torch.backends.cpu.get_cpu_capability() == "AVX512"
    has_hooks = classifier._forward_hooks or classifier._forward_pre_hooks
    if not is_faster or type(classifier) is not nn.Linear or has_hooks:
        return network
    view = copy.copy(network)
    view._modules = network._modules | {"classifier": OneDnnLinear(classifier)}
    return view
