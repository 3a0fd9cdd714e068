// Stored checkpoints depend on every value here. A failure means that a change would break them.
// The checkpoints in hexadecimal are of format 1, and tests/stored has more of each format.
#include "tests/support/helpers.h"
#include "tests/support/photos.h"

namespace headrace::testing {
namespace {

Tensor noisy(const Element& element, Rng& rng) {
  return Tensor::scalar(100 * value_of(element) + rng.integer(0, 100));
}

// Newer Abseil deprecates the only function for this that older Abseil has.
std::string from_hex(const std::string& hex) {
  std::string bytes;
  for (std::size_t i = 0; i < hex.size(); i += 2)
    bytes += static_cast<char>(std::stoi(hex.substr(i, 2), nullptr, 16));
  return bytes;
}

void expect_stable(const Dataset& dataset, const Ints& first, const Ints& rest, const char* hex) {
  Iterator iterator = dataset.iterator(3);
  EXPECT_EQ(vector_of<std::int64_t>(next_of(iterator).tensor()), first);
  const std::string state = iterator.save();
  EXPECT_EQ(ints(dataset.iterator(state)), rest);
  Iterator migrated = dataset.iterator(from_hex(hex));
  EXPECT_EQ(migrated.save(), dataset.iterator(state).save());
  EXPECT_EQ(ints(std::move(migrated)), rest);
}

TEST(Stability, OfATable) {
  expect_stable(
      Dataset::range(9).shuffle().shard(2, 0).shuffle(3).map(noisy).repeat(2).batch(4).with_options(
          {.seed = 5}),
      {790, 653, 281, 864}, {61, 66, 341, 419, 211, 107},
      "4845414452414345010000000000000077ecf4fb378e90bf03000000000000000000000000000000"
      "01000000000000000400000000000000000000000000000000000000000000001f2968e69ea3a7e0");
}

TEST(Stability, OfAStream) {
  expect_stable(counting_stream(9).skip(1).take(5).shuffle(2).map(noisy).repeat(2).batch(4),
                {129, 332, 489, 238}, {541, 188, 267, 421, 574, 397},
                "484541445241434501000000000000007fcf22c56206009b03000000000000000000000000000000"
                "04000000000000000000000000000000000000000000000000000000000000000100000000000000"
                "00000000000000000100000000000000000000000000000002000000000000000400000000000000"
                "02000000000000000200000000000000b0345f8115f6c978ff259d829aff35920500000000000000"
                "00000000000000000000000000000000000000000000000000000000000000000400000000000000"
                "0000000000000000050000000000000000000000000000000000000000000000ffffffffffffffff"
                "00000000000000000000000000000000010000000000000000000000000000000100000000000000"
                "00000000000000000100000000000000050000000000000000000000000000000100000000000000"
                "00000000000000000100000000000000060000000000000000000000000000000100000000000000"
                "00000000000000000200000000000000060000000000000000000000000000000100000000000000"
                "00000000000000000000000000000000ffffffffffffffff00000000000000000000000000000000"
                "010000000000000000000000000000000000000000000000bde9318a17e25a87");
}

TEST(Stability, OfAugmentation) {
  const Dataset crops = Dataset::from_tensors(make_image(40, 50, 1))
                            .repeat(3)
                            .map(image::random_resized_crop({1, 2}))
                            .map(image::random_flip())
                            .map(ops::cast(DType::kInt64))
                            .batch(2);
  expect_stable(crops, {125, 119, 125, 96}, {148, 157},
                "484541445241434501000000000000004bdf0d2ed38a44c303000000000000000200000000000000"
                "0100000000000000000000000000000000000000000000000000000000000000ae71fcafae4e01f2");
}

}  // namespace
}  // namespace headrace::testing
