"""A decoder and classifier that multiply in int8, for a search on a CPU (Wu et al., 2016).

Each row of the weights, and of the inputs, is rounded to 255 levels on a scale of its own.
"""

import copy
from contextlib import suppress

import torch
from torch import Tensor, nn

from config import UNK
from model import TranslationModel
from model.cells import Hidden
from utils.console import log

TOLERANCE = 0.2  # of the log-probabilities' spread; rounding takes a few hundredths


def in_int8(network: TranslationModel) -> TranslationModel:
    """Return a quantized copy or, if that fails on a trial, the network as it is.

    The encoder stays in fp32, since it runs only once. So does any subclass of torch's layers.
    """
    rounded = copy.deepcopy(network)
    decoder = rounded.seq2seq.get_submodule("decoder")
    for parent in [rounded, *decoder.modules()]:
        for name, layer in list(parent.named_children()):
            if type(layer) is nn.Linear:
                parent.add_module(name, Int8Linear(layer.weight, layer.bias))
            elif type(layer) is nn.LSTM or type(layer) is nn.GRU:
                parent.add_module(name, Int8RNN(layer))
    tokens = torch.arange(UNK, UNK + 4)[None]
    with suppress(AttributeError, TypeError, ValueError, RuntimeError), torch.inference_mode():
        exact, rough = (n.eval().step(tokens, n.start(tokens))[0] for n in (network, rounded))
        if (exact - rough).std() < TOLERANCE * exact.std():
            return rounded
    log.warning("The int8 layers do not compute what the code in model/ does, so fp32 is used.")
    return network


def quantize(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Return whole numbers from -127 to 127, and each row's scale, (rows, 1)."""
    scales = rows.abs().amax(1, keepdim=True).clamp_min_(1e-20) / 127
    return (rows / scales).round_().to(torch.int8), scales


class Int8Linear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.levels, self.scales = (part.T for part in quantize(weight.detach()))
        self.bias = torch.zeros(len(weight)) if bias is None else bias.detach()

    def forward(self, inputs: Tensor) -> Tensor:
        levels, scales = quantize(inputs.flatten(0, -2))
        whole = torch._int_mm(levels, self.levels)
        products = whole.view(torch.float32).copy_(whole).mul_(scales)  # converted in place
        torch.addcmul(self.bias, products, self.scales, out=products)
        return products.view(*inputs.shape[:-1], -1)


class Int8RNN(nn.Module):
    """Stands in for a one-way nn.LSTM or nn.GRU, with the equations of their manuals."""

    def __init__(self, rnn: nn.RNNBase) -> None:
        super().__init__()
        self.num_layers = rnn.num_layers
        self.hidden_size = rnn.hidden_size
        self.is_lstm = isinstance(rnn, nn.LSTM)
        weights = rnn.all_weights
        self.layers = [(Int8Linear(wx, bx), Int8Linear(wh, bh)) for wx, wh, bx, bh in weights]

    def forward(self, inputs: Tensor, hidden: Hidden | None) -> tuple[Tensor, Hidden]:
        if hidden is None:
            zeros = inputs.new_zeros(self.num_layers, len(inputs), self.hidden_size)
            hidden = (zeros, zeros) if self.is_lstm else zeros
        states = list(zip(*hidden, strict=True) if self.is_lstm else zip(hidden))
        step = lstm_step if self.is_lstm else gru_step
        for layer, (of_input, of_state) in enumerate(self.layers):
            outputs = []
            for x in of_input(inputs).unbind(1):
                states[layer] = step(x, of_state(states[layer][0]), states[layer][-1])
                outputs.append(states[layer][0])
            inputs = torch.stack(outputs, 1)
        parts = [torch.stack(part) for part in zip(*states, strict=True)]
        return inputs, (parts[0], parts[1]) if self.is_lstm else parts[0]


def lstm_step(from_input: Tensor, from_state: Tensor, c: Tensor) -> tuple[Tensor, ...]:
    i, f, g, o = (from_input + from_state).chunk(4, 1)
    c = f.sigmoid() * c + i.sigmoid() * g.tanh()
    return o.sigmoid() * c.tanh(), c


def gru_step(from_input: Tensor, from_state: Tensor, h: Tensor) -> tuple[Tensor, ...]:
    x_r, x_z, x_n = from_input.chunk(3, 1)
    h_r, h_z, h_n = from_state.chunk(3, 1)
    new = (x_n + (x_r + h_r).sigmoid() * h_n).tanh()
    return (new.lerp(h, (x_z + h_z).sigmoid()),)
