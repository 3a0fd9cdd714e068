#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

TEST(Tensor, OwnsOrBorrowsItsValues) {
  const std::vector<float> values = {1, 2, 3};
  EXPECT_EQ(Tensor(std::span(values)).data<float>(), values.data());
  const Tensor owned(values);
  EXPECT_NE(owned.data<float>(), values.data());
  EXPECT_EQ(vector_of<float>(owned), values);
  EXPECT_EQ(contents(Tensor(Strings{"a", "", "bc"})), "bytes[3] a  bc");
  EXPECT_TRUE(Tensor(std::vector<bool>{false, true}).row(1).item<bool>());
}

TEST(Tensor, HoldsItsOwnerUntilTheLastViewIsGone) {
  auto owner = std::make_shared<Ints>(Ints{1, 2, 3, 4});
  const std::weak_ptr<Ints> alive = owner;
  Tensor row = Tensor::wrap({{2, 2}, DType::kInt64}, owner->data(), owner).row(1);
  owner = nullptr;
  EXPECT_EQ(contents(row), "int64[2] 3 4");
  row = {};
  EXPECT_TRUE(alive.expired());
}

TEST(Tensor, Reshapes) {
  const Tensor tensor(Ints{1, 2, 3, 4, 5, 6});
  EXPECT_EQ(tensor.reshape({-1, 3}).shape(), (Shape{2, 3}));
  EXPECT_EQ(contents(Tensor::scalar(std::int64_t{7}).reshape({1, 1}).row(0)), "int64[1] 7");
  EXPECT_ERROR(tensor.reshape({4, -1}), "cannot reshape [6] to [4,?]");
  EXPECT_ERROR(tensor.reshape({-1, -1}), "only one size");
}

TEST(Tensor, RefusesMisuse) {
  const Tensor tensor(Ints{1, 2});
  EXPECT_ERROR(tensor.data<float>(), "cannot read a int64[2] tensor as float32");
  EXPECT_ERROR(tensor.item<std::int64_t>(), "needs one value");
  EXPECT_ERROR(tensor.row(2), "has no row 2");
  EXPECT_ERROR(Shape({1, 1, 1, 1, 1, 1, 1, 1, 1}), "at most 8 dimensions");
  EXPECT_ERROR(Tensor::build<float>({1L << 40, 1L << 40}, [](auto) {}), "too large");
}

TEST(Element, NestsAndSortsNames) {
  const Element element =
      Element::tuple({Element::dict({{"b", Ints{2}}, {"a", Ints{1}}}), Tensor::scalar("x")});
  EXPECT_EQ(contents(element), R"(({"a": int64[1], "b": int64[1]}, bytes[]) 1 2 x)");
  EXPECT_EQ(element[0]["b"].item<std::int64_t>(), 2);
  EXPECT_EQ(element.structure().path(1), "0.b");
  EXPECT_EQ(&element[0].structure(),
            &Element::dict({{"a", Tensor()}, {"b", Tensor()}}).structure());
  EXPECT_ERROR(element[0]["c"], R"(no field "c" in {"a": tensor, "b": tensor})");
  EXPECT_ERROR(element[2], "no field 2");
  EXPECT_ERROR(element.tensor(), "expected one tensor");
  EXPECT_ERROR(Element::dict({{"a", Tensor()}, {"a", Tensor()}}), "repeated");
}

TEST(Device, ParsesNames) {
  EXPECT_TRUE(Device::parse("cpu").is_cpu());
  EXPECT_ERROR(Device::parse("tpu"), R"(use "cpu", "cuda" or "cuda:N")");
  EXPECT_ERROR(Device::parse("cuda:-1"), "unknown device");
  EXPECT_ERROR(Device::parse("cuda:999"), "cannot use");
}

TEST(Device, SaysWhyThereIsNoGpu) {
  if (!Device::best().is_cpu()) GTEST_SKIP() << "there is a GPU";
  EXPECT_ERROR(Device::parse("cuda"), "cannot use a GPU: ");
}

TEST(Element, ChangesOneField) {
  const Element before = Element::dict({{"a", Ints{1}}, {"b", Ints{2}}});
  EXPECT_EQ(before.with("b", Tensor::scalar(0.5F)).with("c", Ints{3, 4}).to_string(),
            R"({"a": int64[1], "b": float32[], "c": int64[2]})");
  EXPECT_EQ(before["b"].dtype(), DType::kInt64);
  EXPECT_ERROR(Element(Ints{1}).with("a", Ints{2}), "needs a dict");
  const auto square = [](const Element& i) {
    return i.item<std::int64_t>() * i.item<std::int64_t>();
  };
  EXPECT_EQ(ints(Dataset::range(3).map(square)), (Ints{0, 1, 4}));
}

}  // namespace
}  // namespace headrace::testing
