#include <cmath>

#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;

TEST(Ops, CastClampsFloatsAndWrapsIntegers) {
  EXPECT_THAT(vector_of<std::uint8_t>(
                  applied(ops::cast(DType::kUInt8), std::vector<float>{-3, 1.9F, 300, NAN})),
              ElementsAre(0, 1, 255, 0));
  EXPECT_THAT(vector_of<std::int8_t>(applied(ops::cast(DType::kInt8), Ints{-1, 130})),
              ElementsAre(-1, -126));
  EXPECT_EQ(applied(ops::cast(DType::kFloat16), Tensor::scalar(1)).item<Float16>().bits, 0x3C00);
  EXPECT_ERROR(applied(ops::cast(DType::kInt8), Tensor::scalar("1")),
               "cast(int8): expected numbers");
}

TEST(Ops, Rescale) {
  EXPECT_THAT(vector_of<float>(applied(ops::rescale(0.5, -1), std::vector<std::uint8_t>{0, 255})),
              ElementsAre(-1, 126.5));
}

TEST(Ops, OneHot) {
  const Tensor result = applied(ops::one_hot(3), Ints{2, 0});
  EXPECT_EQ(result.shape(), (Shape{2, 3}));
  EXPECT_THAT(vector_of<float>(result), ElementsAre(0, 0, 1, 1, 0, 0));
  EXPECT_ERROR(applied(ops::one_hot(3), Ints{3}), "the value 3 is not from 0 to 2");
  EXPECT_ERROR(applied(ops::one_hot(3), Tensor()), "expected integers");
}

TEST(Ops, ApplyToANestedFieldAndKeepTheSpec) {
  const Dataset dataset =
      Dataset::from_tensors(Element::tuple({Ints{1}, Element::dict({{"x", Ints{1, 2, 3, 4}}})}));
  const Dataset reshaped = dataset.map(ops::reshape({2, -1}).on(1).on("x")).batch(4);
  EXPECT_EQ(reshaped.element_spec().value_or(Spec()).to_string(),
            R"((int64[?,1], {"x": int64[?,2,2]}))");
  EXPECT_THAT(drain(reshaped), ElementsAre(R"((int64[1,1], {"x": int64[1,2,2]}) 1 1 2 3 4)"));
  EXPECT_ERROR(dataset.map(ops::reshape({1})), "choose a field with .on()");
}

TEST(Ops, ReadFileNamesWhatItCannotRead) {
  const TempDir dir;
  const std::string missing = dir.path() / "missing";
  const Strings paths = {dir.write("a", "text"), missing, dir.path(), dir.write("empty", "")};
  EXPECT_THAT(drain(Dataset::from_tensor_slices(paths).map(ops::read_file())),
              ElementsAre("bytes[] text",
                          "error: read_file: cannot open the file: No such file or directory (" +
                              missing + ")",
                          ::testing::HasSubstr("not a regular file"), "bytes[] "));
}

}  // namespace
}  // namespace headrace::testing
