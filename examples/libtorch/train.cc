// Fits a line with libtorch, whose tensors share Headrace's batches through DLPack.
#include <ATen/DLConvertor.h>
#include <headrace/headrace.h>
#include <torch/cuda.h>
#include <torch/types.h>

#include <cstdio>
#include <vector>

namespace hr = headrace;

// libtorch works on the legacy default stream unless it is told otherwise, and so does to_dlpack.
torch::Tensor to_torch(const hr::Tensor& tensor) { return at::fromDLPack(hr::to_dlpack(tensor)); }

int main() {
  std::vector<float> xs;
  std::vector<float> ys;
  for (int i = -500; i < 500; ++i) {
    xs.push_back(static_cast<float>(i) / 500);
    ys.push_back(3 * xs.back() - 2);
  }
  const hr::Device device = torch::cuda::is_available() ? hr::Device::cuda() : hr::Device::cpu();
  const hr::Dataset train =
      hr::Dataset::from_tensor_slices(hr::Element::dict({{"x", xs}, {"y", ys}}))
          .shuffle()
          .repeat(10)
          .batch(50)
          .to_device(device);

  torch::Tensor line = torch::zeros({2}, torch::device(device.name()).requires_grad(true));
  for (const hr::Element& batch : train) {
    const torch::Tensor x = to_torch(batch["x"].tensor());
    torch::mse_loss(line[0] * x + line[1], to_torch(batch["y"].tensor())).backward();
    line.detach() -= 0.2 * line.grad();
    line.grad().zero_();
  }
  std::printf("slope %.2f, intercept %.2f\n", line[0].item<float>(), line[1].item<float>());
}
