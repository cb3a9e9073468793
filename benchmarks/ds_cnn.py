"""The peer for sound: a depthwise separable CNN in the shape of MLPerf Tiny's, trained by gradient in PyTorch.

It reads 10 cepstral coefficients of the same mel frames as our members, and is trained on clips shifted in time.
"""

import numpy as np
import torch
from torch import nn

from elmedge_runtime.model.receptive import COSINES

_COEFFICIENTS, _CHANNELS, _BLOCKS = 10, 64, 4
_EPOCHS, _BATCH, _LEARNING_RATE, _LARGEST_SHIFT = 30, 64, 5e-3, 5
_FLOOR = 1e-12


class DsCnn:
    def __init__(self, mel, seed):
        self._mel, self._seed = mel, seed

    def fit(self, windows, targets):
        torch.set_num_threads(1)
        torch.manual_seed(self._seed)
        cepstra, labels = self._cepstra(windows), torch.from_numpy(targets)
        self._center, self._spread = cepstra.mean(dim=(0, 1, 2)), cepstra.std(dim=(0, 1, 2))
        inputs, self._network = (cepstra - self._center) / self._spread, _network(int(labels.max()) + 1)
        # Few clips still get a few hundred steps.
        batch = min(_BATCH, max(16, len(inputs) // 20))
        optimiser = torch.optim.AdamW(self._network.parameters())
        steps = _EPOCHS * -(-len(inputs) // batch)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LEARNING_RATE, total_steps=steps)
        for _ in range(_EPOCHS):
            for rows in torch.randperm(len(inputs)).split(batch):
                shifted = inputs[rows].roll(int(torch.randint(-_LARGEST_SHIFT, _LARGEST_SHIFT + 1, ())), dims=2)
                optimiser.zero_grad()
                nn.functional.cross_entropy(self._network(shifted), labels[rows]).backward()
                optimiser.step()
                schedule.step()
        self._network.eval()
        return self

    @torch.no_grad()
    def __call__(self, windows):
        inputs = (self._cepstra(windows) - self._center) / self._spread
        return torch.cat([self._network(block).softmax(dim=1) for block in inputs.split(_BATCH)]).numpy()

    def _cepstra(self, windows):
        """[n, 1, frames, coefficients]."""
        logs = np.log(self._mel.power(windows.astype(np.float32, copy=False)) + _FLOOR)
        return torch.from_numpy((logs @ COSINES[:, :_COEFFICIENTS]).astype(np.float32))[:, None]


def _network(classes):
    def convolution(inputs, kernel, **settings):
        return [nn.Conv2d(inputs, _CHANNELS, kernel, **settings), nn.BatchNorm2d(_CHANNELS), nn.ReLU()]

    layers = [*convolution(1, (10, 4), stride=2, padding=(5, 1)), nn.Dropout(0.2)]
    for _ in range(_BLOCKS):
        layers += [*convolution(_CHANNELS, 3, padding=1, groups=_CHANNELS), *convolution(_CHANNELS, 1)]
    ending = [nn.Dropout(0.4), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(_CHANNELS, classes)]
    return nn.Sequential(*layers, *ending).to(memory_format=torch.channels_last)
