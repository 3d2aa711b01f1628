import pytest
import torch

from comity.models.local import kernels


@pytest.mark.parametrize("packer", [kernels.onednn, kernels.mkl])
@pytest.mark.parametrize("threads", [1, 2])
def test_a_packed_weight_serves_any_number_of_rows_and_threads(packer, threads):
    if not kernels.works(packer, torch.float32):
        pytest.skip("this build of torch lacks the kernel")
    torch.manual_seed(0)
    layer, before = torch.nn.Linear(960, 1601).requires_grad_(False), torch.get_num_threads()
    try:
        torch.set_num_threads(threads)
        product = packer(layer.weight, layer.bias)
        torch.set_num_threads(3 - threads)
        for rows in (1, 7, 120, 384, 1000):
            inputs = torch.randn(1, rows, 1920)[..., ::2]
            torch.testing.assert_close(product(inputs), layer(inputs), atol=1e-4, rtol=0)
    finally:
        torch.set_num_threads(before)


def test_a_kernel_that_answers_wrongly_is_not_used():
    assert kernels.works(lambda weight, bias: lambda inputs: inputs @ weight.T + bias, torch.float32)
    assert not kernels.works(lambda weight, bias: lambda inputs: inputs @ weight.T - bias, torch.float32)
