// An operation that reads two fields, and makes two. It runs in parallel, and writes straight into
// the batch.
#include <headrace/headrace.h>

#include <iostream>

namespace hr = headrace;

// From the fields "bid" and "ask", it adds "mid" and "spread".
class MidAndSpread final : public hr::FieldOperation {
 public:
  std::string name() const override { return "mid_and_spread"; }

  void describe_fields(hr::FieldSpecs& specs) const override {
    const hr::TensorSpec bid = specs["bid"];
    check(bid, specs["ask"]);
    specs.set("mid", bid);
    specs.set("spread", bid);
  }

  void apply_to_fields(hr::Fields& fields) const override {
    // These are copies, which share their values, since adding a field moves the others.
    const hr::Tensor bid = fields["bid"];
    const hr::Tensor ask = fields["ask"];
    check(bid.spec(), ask.spec());
    const auto add = [&](const char* name, auto combine) {
      fields.build_field<float>(name, bid.shape(), [&](std::span<float> out) {
        std::ranges::transform(bid.values<float>(), ask.values<float>(), out.begin(), combine);
      });
    };
    add("mid", [](float low, float high) { return (low + high) / 2; });
    add("spread", [](float low, float high) { return high - low; });
  }

  // Each value depends only on those in the same place, so many rows may come at once.
  bool takes_runs() const override { return true; }

 private:
  static void check(const hr::TensorSpec& bid, const hr::TensorSpec& ask) {
    if (bid.dtype != hr::DType::kFloat32 || bid != ask) {
      throw hr::Error(hr::Code::kInvalidArgument, "expected float32 of one shape, but got " +
                                                      bid.to_string() + " and " + ask.to_string());
    }
  }
};

int main() {
  const hr::Element prices = hr::Element::dict(
      {{"bid", std::vector<float>{10, 20, 30, 40}}, {"ask", std::vector<float>{11, 22, 33, 44}}});
  const hr::Dataset batches = hr::Dataset::from_tensor_slices(prices)
                                  .map(hr::Op(std::make_shared<MidAndSpread>()))
                                  .batch(2);
  for (const hr::Element& batch : batches) {
    std::cout << "mid " << *batch["mid"].data<float>() << ", spread "
              << *batch["spread"].data<float>() << '\n';
  }
}
