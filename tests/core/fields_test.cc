// Operations from fields to fields, and the structures that fields make.
#include "tests/support/conformance.h"

namespace headrace::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Replaces "a" with a + b, and adds "address", which says where that field was written.
class AddInPlace final : public FieldOperation {
 public:
  explicit AddInPlace(bool truthful = true) : truthful_(truthful) {}

  std::string name() const override { return "add"; }

  void describe_fields(FieldSpecs& specs) const override {
    if (truthful_) specs.set("address", specs["b"]);
  }

  void apply_to_fields(Fields& fields) const override {
    const Tensor a = fields["a"];
    const Tensor b = fields["b"];
    fields.build_field<std::int64_t>("a", a.shape(), [&](std::span<std::int64_t> out) {
      std::ranges::transform(a.values<std::int64_t>(), b.values<std::int64_t>(), out.begin(),
                             std::plus());
    });
    fields.build_field<std::int64_t>("address", a.shape(), [&](std::span<std::int64_t> out) {
      std::ranges::fill(out, reinterpret_cast<std::intptr_t>(out.data()));
    });
  }

 private:
  bool truthful_;
};

Element two_columns() {
  return Element::dict({{"a", Tensor(Ints{1, 2, 3, 4}).reshape({2, 2})},
                        {"b", Tensor(Ints{10, 20, 30, 40}).reshape({2, 2})}});
}

TEST(FieldOperation, WritesEveryResultStraightIntoTheBatch) {
  const Op add(std::make_shared<AddInPlace>());
  const Element batch =
      first_of(Dataset::from_tensor_slices(two_columns()).map(add).map(add).batch(2));
  EXPECT_THAT(vector_of<std::int64_t>(batch["a"].tensor()), ElementsAre(21, 42, 63, 84));
  const std::int64_t* addresses = batch["address"].data<std::int64_t>();
  EXPECT_EQ(addresses[2], reinterpret_cast<std::intptr_t>(addresses + 2));
}

TEST(FieldOperation, NamesFieldsFromItsOperandOrFromWhatHoldsIt) {
  const Op add(std::make_shared<AddInPlace>());
  const Dataset nested = Dataset::from_tensor_slices(Element::tuple({Ints{7, 8}, two_columns()}));
  for (const Op& op : {add.on(1), add.on(1).on("b")}) {
    const Dataset added = nested.map(op);
    EXPECT_EQ(added.element_spec()->to_string(),
              R"((int64[], {"a": int64[2], "address": int64[2], "b": int64[2]}))");
    EXPECT_THAT(vector_of<std::int64_t>(first_of(added)[1]["a"].tensor()), ElementsAre(11, 22));
  }
  EXPECT_ERROR(nested.map(add), R"(add: there is no tensor "b" in (tensor, {)");
}

TEST(FieldOperation, IsHeldToItsDescription) {
  const Op add(std::make_shared<AddInPlace>(/*truthful=*/false));
  EXPECT_THAT(drain(Dataset::from_tensor_slices(two_columns()).map(add)),
              Each(HasSubstr("but describe_fields() said")));
}

TEST(Structure, IsOneObjectForAsLongAsAnythingHasIt) {
  const auto named = [](int number) {
    const Element inner = Element::dict({{"field " + std::to_string(number), Tensor::scalar(1)}});
    return Element::tuple({inner});
  };
  std::vector<Element> kept;
  for (int i = 0; i < 3000; ++i) kept.push_back(named(i));
  EXPECT_EQ(&named(2999).structure(), &kept.back().structure());
  const StructureRef inner = &kept.back()[0].structure();
  kept.clear();
  EXPECT_EQ(inner->to_string(), R"({"field 2999": tensor})");
  EXPECT_EQ(&named(2999)[0].structure(), &*inner);
  const Dataset racing = Dataset::range(2000).map(
      [&](const Element& index) { return named(5000 + static_cast<int>(value_of(index) % 2)); },
      {.num_parallel_calls = 4, .blocking = true});
  EXPECT_EQ(drain(racing).size(), 2000);
}

}  // namespace
}  // namespace headrace::testing
