// The operations that change which fields a dict has: select and stack.
#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "core/errors.h"
#include "core/fields.h"
#include "core/numbers.h"
#include "core/tensors.h"
#include "headrace/ops.h"
#include "stages/mapping/detail/operation_call.h"

namespace headrace::ops {
namespace {

using namespace internal;

template <typename Leaf>
using NamedParts = std::vector<std::pair<std::string, Nested<Leaf>>>;

template <typename Leaf>
Field<Leaf> field_called(const Nested<Leaf>& dict, const std::string& name) {
  if (dict.structure().kind() != Structure::Kind::kDict)
    fail(Code::kInvalidArgument, "this applies to a dict, but got ", dict.to_string());
  return dict[name];
}

void check_names(const std::vector<std::string>& names, const char* stage) {
  require(!names.empty(), stage, "name at least 1 field");
  std::set<std::string_view> seen;
  for (const std::string& name : names)
    require(seen.insert(name).second, stage, "the field \"" + name + "\" is named twice");
}

class Select final : public FieldOperation {
 public:
  explicit Select(std::vector<std::string> names) : names_(std::move(names)) {
    std::ranges::sort(names_);
  }

  std::string name() const override { return "select"; }
  std::string identity() const override { return absl::StrJoin(names_, "\n"); }
  bool takes_runs() const override { return true; }
  void describe_fields(FieldSpecs& specs) const override { keep_named(specs); }
  void apply_to_fields(Fields& fields) const override { keep_named<Tensor>(fields); }

 private:
  template <typename Leaf>
  void keep_named(FieldView<Leaf>& fields) const {
    const Nested<Leaf> dict = whole_operand(fields);
    NamedParts<Leaf> kept;
    for (const std::string& name : names_) kept.emplace_back(name, field_called(dict, name));
    fields.replace_operand(Nested<Leaf>::dict(std::move(kept)));
  }

  std::vector<std::string> names_;
};

class StackColumns final : public FieldOperation {
 public:
  StackColumns(std::vector<std::string> columns, std::string name, std::optional<DType> dtype)
      : columns_(std::move(columns)),
        sorted_columns_(columns_.begin(), columns_.end()),
        name_(std::move(name)),
        dtype_(dtype) {}

  std::string name() const override { return absl::StrCat("stack(", name_, ")"); }
  bool takes_runs() const override { return true; }

  std::string identity() const override {
    return absl::StrCat(absl::StrJoin(columns_, "\n"), "\n",
                        dtype_ ? std::string(name_of(*dtype_)) : "");
  }

  void describe_fields(FieldSpecs& specs) const override {
    const Spec dict = whole_operand(specs);
    specs.replace_operand(with_stack(dict, stacked_spec(dict)));
  }

  void apply_to_fields(Fields& fields) const override {
    const Element dict = whole_operand<Tensor>(fields);
    const Tensor stacked =
        allocate(OperationCall::of(fields).memory(), stacked_spec(spec_of(dict)));
    visit_number(stacked.dtype(), [&]<typename To>(To /*type*/) {
      auto* out = reinterpret_cast<To*>(Tensors::writable(stacked));
      for (std::size_t i = 0; i < columns_.size(); ++i) spread(dict[columns_[i]].tensor(), i, out);
    });
    fields.replace_operand(with_stack(dict, stacked));
  }

 private:
  // Writes `column` at `place` on the last axis of `out`.
  template <typename To>
  void spread(const Tensor& column, std::size_t place, To* out) const {
    visit_number(column.dtype(), [&]<typename From>(From /*type*/) {
      for (const From value : column.values<From>()) {
        out[place] = convert<To>(value);
        place += columns_.size();
      }
    });
  }

  TensorSpec stacked_spec(const Spec& dict) const {
    const TensorSpec& first = field_called(dict, columns_.front()).tensor();
    for (const std::string& name : columns_) {
      const TensorSpec& own = dict[name].tensor();
      if (is_string(own.dtype))
        fail(Code::kInvalidArgument, "field \"", name, "\" is ", own.to_string(), ", not numbers");
      if (own.shape == first.shape && (dtype_ || own.dtype == first.dtype)) continue;
      fail(Code::kInvalidArgument, "field \"", name, "\" is ", own.to_string(), ", but \"",
           columns_.front(), "\" is ", first.to_string(),
           own.shape == first.shape ? "; give a dtype to cast them to" : "");
    }
    std::vector<std::int64_t> sizes(first.shape.begin(), first.shape.end());
    sizes.push_back(std::ssize(columns_));
    return {Shape(sizes), dtype_.value_or(first.dtype)};
  }

  template <typename Leaf>
  Nested<Leaf> with_stack(const Nested<Leaf>& dict, const Leaf& stacked) const {
    NamedParts<Leaf> parts = {{name_, stacked}};
    for (const Structure::Child& child : dict.structure().children()) {
      if (sorted_columns_.contains(child.name)) continue;
      if (child.name == name_)
        fail(Code::kInvalidArgument, "there is already a field \"", name_, "\"");
      parts.emplace_back(child.name, dict[child.name]);
    }
    return Nested<Leaf>::dict(std::move(parts));
  }

  std::vector<std::string> columns_;
  std::set<std::string> sorted_columns_;
  std::string name_;
  std::optional<DType> dtype_;
};

}  // namespace

Op select(std::vector<std::string> fields) {
  check_names(fields, "select");
  return Op(std::make_shared<Select>(std::move(fields)));
}

Op stack(std::vector<std::string> columns, std::string name, std::optional<DType> dtype) {
  check_names(columns, "stack");
  require(!dtype || !is_string(*dtype), "stack", "the dtype must be of numbers");
  return Op(std::make_shared<StackColumns>(std::move(columns), std::move(name), dtype));
}

}  // namespace headrace::ops
