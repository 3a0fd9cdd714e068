// An operation of your own. It runs in parallel, and writes straight into the batch.
#include <headrace/headrace.h>

#include <iostream>

namespace hr = headrace;

class AddNoise final : public hr::Operation {
 public:
  std::string name() const override { return "add_noise"; }
  int random_sequences() const override { return 1; }

  hr::TensorSpec output_spec(const hr::TensorSpec& input) const override {
    if (input.dtype != hr::DType::kFloat32) {
      throw hr::Error(hr::Code::kInvalidArgument, "expected float32, but got " + input.to_string());
    }
    return input;
  }

  hr::Tensor apply(const hr::Tensor& input, hr::OpContext& context) const override {
    hr::Rng rng = context.rng(0);
    return context.build<float>(input.shape(), [&](std::span<float> out) {
      std::ranges::transform(input.values<float>(), out.begin(), [&](float value) {
        return static_cast<float>(rng.normal(value, 0.1));
      });
    });
  }
};

int main() {
  const hr::Tensor features = hr::Tensor(std::vector<float>(24, 1)).reshape({8, 3});
  const hr::Dataset batches = hr::Dataset::from_tensor_slices(hr::Element::dict({{"x", features}}))
                                  .map(hr::Op(std::make_shared<AddNoise>()).on("x"))
                                  .batch(4);
  for (const hr::Element& batch : batches) {
    std::cout << batch.to_string() << " starts with " << *batch["x"].data<float>() << '\n';
  }
}
