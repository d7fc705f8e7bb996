import math

import pytest
import torch

from canopy_plugin.engine.training.loss import canopy_loss

NAN = math.nan


def test_unknown_pixels_and_heights_of_open_ground_count_for_nothing():
    output = torch.tensor([[0.0, 7], [0, 7], [0, 7], [0, 7]], requires_grad=True)
    loss = canopy_loss(output, torch.tensor([1, 0, 1, NAN]), torch.tensor([10, NAN, NAN, 10]), 0.1)
    loss.backward()
    assert loss.item() == pytest.approx(math.log(2) + 0.1 * 2.5 / 3)
    assert (output.grad != 0).tolist() == [[True, True], [True, False], [True, False], [False, False]]
