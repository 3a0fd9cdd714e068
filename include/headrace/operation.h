// Operations: the work that a pipeline runs in parallel, fuses, and writes straight into batches.
// Derive from Operation to turn one tensor into another, or from FieldOperation for anything else.
#pragma once

#include <any>
#include <cstddef>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "headrace/element.h"
#include "headrace/rng.h"
#include "headrace/tensor.h"

namespace headrace::internal {
struct Standardization;
}

#pragma GCC visibility push(default)
namespace headrace {

// The way from an element down to one of its parts: numbers for tuples, and names for dicts.
using FieldPath = std::vector<std::variant<std::size_t, std::string>>;

// The names of some fields: none, one, or a list. A tuple's fields are numbers, and dots go deeper,
// as in "1.boxes".
class FieldNames {
 public:
  FieldNames() = default;
  FieldNames(const char* name) : names_{name} {}
  FieldNames(std::string name) : names_{std::move(name)} {}
  FieldNames(int index) : names_{std::to_string(index)} {}
  FieldNames(std::initializer_list<std::string> names) : names_(names) {}
  FieldNames(std::initializer_list<int> indices);
  FieldNames(std::vector<std::string> names) : names_(std::move(names)) {}

  const std::vector<std::string>& names() const { return names_; }

 private:
  std::vector<std::string> names_;
};

// Fields that an image operation changes along with the image. They are named from the tuple or the
// dict that holds the image.
struct Companions {
  // One field of shape [count, 4]: left, top, right and bottom, in pixels. They become float32, and
  // are cut to the image. Those that are left with no area are dropped.
  FieldNames boxes{};

  // [height, width], [height, width, channels], or [count, height, width] for a mask with each box.
  // They keep their dtype and their values.
  FieldNames masks{};

  // These have a row for each box, and lose it with the box. For mixup and cutmix, they have a row
  // for each image.
  FieldNames labels{};

  // [count, 2] of x and y in pixels, or [count, 3] with a visibility, which becomes 0 once the
  // point has left the image. With one more dimension in front, each box has such a set, and loses
  // it with the box. They become float32.
  FieldNames keypoints{};
};

// What an operation may ask of the pipeline during one call.
class OpContext {
 public:
  // Makes the call's result, like Tensor::build. The memory is pooled, and is the element's row of
  // its batch when a batch follows, which saves a copy. Call it at most once.
  template <Number T, typename Fill>
  Tensor build(const Shape& shape, Fill&& fill) {
    return allocate({shape, dtype_of<T>()}).template filled<T>(std::forward<Fill>(fill));
  }

  // The start of this element's random sequence `index`, below random_sequences().
  virtual Rng rng(int index) const = 0;

  // Names the element, in later error messages, after `path`: one byte string.
  virtual void set_file(const Tensor& path) = 0;

 protected:
  ~OpContext() = default;

 private:
  virtual Tensor allocate(const TensorSpec& spec) = 0;
};

// An element, or its spec, as an operation sees it. The operand is the part that Op::on() chose, or
// else the whole element. Names start from the operand if that is a tuple or a dict, and otherwise
// from the tuple or dict that holds the operand. A tuple's fields are numbers, and dots go deeper,
// as in "1.boxes". A reference lasts until the next set() or replace_operand().
template <typename Leaf>
class FieldView {
 public:
  // Both arguments must outlive the view.
  FieldView(Nested<Leaf>& whole, const FieldPath& path) : whole_(whole), path_(path) {}

  bool operand_is_tensor() const;

  // Whether there is a tensor of that name.
  bool contains(std::string_view name) const;

  // Throws if the operand is a tuple or a dict.
  Leaf& operand();

  // Throws if there is no such tensor, saying what there is.
  Leaf& operator[](std::string_view name);

  // Replaces the tensor `name`. If there is none, this adds a field to the dict.
  void set(std::string_view name, Leaf value);

  // Puts a tensor, a tuple or a dict in the operand's place.
  void replace_operand(const Nested<Leaf>& value);

  // The whole element, and the way from there to the operand.
  Nested<Leaf>& whole() { return whole_; }
  const FieldPath& path() const { return path_; }

 protected:
  Nested<Leaf>& whole_;
  const FieldPath& path_;
};

extern template class FieldView<Tensor>;
extern template class FieldView<TensorSpec>;

using FieldSpecs = FieldView<TensorSpec>;

// The element of one call of a FieldOperation. Only the pipeline makes these.
class Fields : public FieldView<Tensor>, public OpContext {
 public:
  // Makes the tensor `name` as OpContext::build() makes a result, and then calls set() with it.
  template <Number T, typename Fill>
  void build_field(std::string_view name, const Shape& shape, Fill&& fill) {
    set(name,
        allocate_field(name, {shape, dtype_of<T>()}).template filled<T>(std::forward<Fill>(fill)));
  }

 protected:
  using FieldView::FieldView;
  ~Fields() = default;

 private:
  virtual Tensor allocate_field(std::string_view name, const TensorSpec& spec) = 0;
};

// A function from named fields to named fields. Every method must be thread-safe.
class FieldOperation {
 public:
  virtual ~FieldOperation() = default;

  // The name with every argument that affects the result, such as "one_hot(10)". It appears in
  // error messages, and a checkpoint only restores a pipeline with the same names.
  virtual std::string name() const = 0;

  // Changes the specs as apply_to_fields() will change the tensors, and throws an Error if the
  // fields are unfit. It is called when the pipeline is built, if the input's spec is known by
  // then. Each result is then checked against it.
  virtual void describe_fields(FieldSpecs& specs) const = 0;

  // An exception fails this element only.
  virtual void apply_to_fields(Fields& fields) const = 0;

  // What the pipeline must know.

  // Arguments that affect the result, and are too long for name(). Checkpoints compare these too.
  virtual std::string identity() const { return {}; }

  // How many random sequences each call takes from OpContext::rng().
  virtual int random_sequences() const { return 0; }

  // Whether a call waits, for a file say. Calls then run on plain threads instead of the pool.
  virtual bool blocks() const { return false; }

  // Whether the operation is meant for one example, so that applying it after batch is an error.
  virtual bool refuses_batches() const { return false; }

  // Whether such an operation may follow window all the same, and takes a window for one clip.
  virtual bool takes_clips() const { return false; }

  // Whether a row of the result depends on other rows of the batch, as in mixup.
  virtual bool mixes_rows() const { return false; }

  // What is known of the result beyond its spec, such as a sample rate. `earlier` is what the last
  // operation on this operand noted, or is empty if a function has had the operand since. This is
  // called when the pipeline is built, and throws an Error if `earlier` makes the operand unfit.
  // Where datasets have been joined, it is called for each of them.
  virtual std::any note_after(const std::any& /*earlier*/) const { return {}; }

  // What the operation may offer. No offer changes a result.

  // True if a call only replaces its operand with another tensor, and reads no other field. Earlier
  // operations on other fields can then write into the batch too.
  virtual bool keeps_to_operand() const { return false; }

  // True if a call on a stack of rows gives the stack of the rows' results. The pipeline may then
  // pass many rows at once, with one more dimension in front of every field. If such a call throws,
  // the rows are passed again one by one.
  virtual bool takes_runs() const { return false; }

  // The same operation, for inputs that are known to be batches, or null if that changes nothing.
  virtual std::shared_ptr<const FieldOperation> for_batches() const { return nullptr; }

  // The same operation, which also changes `companions`, or null if it has no use for them.
  virtual std::shared_ptr<const FieldOperation> with(const Companions& /*companions*/) const {
    return nullptr;
  }

  // Two operations on one operand may merge. The later one describes its work in recipe(). If the
  // earlier one understands that, followed_by() gives an operation with exactly the results and
  // errors of both. That operation has both's random sequences, in order, and puts the name of the
  // one at fault in each Error's stage.
  virtual std::any recipe() const { return {}; }
  virtual std::shared_ptr<const FieldOperation> followed_by(const std::any& /*recipe*/) const {
    return nullptr;
  }

  // A sentence for explain() on how to make the operation quicker, or nothing.
  virtual std::string advice() const { return {}; }

  // Whether the operation may follow to_device, and the arguments of its kernel there for one
  // operand. Only Headrace's own operations have kernels.
  virtual bool runs_on_device() const { return false; }
  virtual void plan_kernel(const TensorSpec& /*input*/, internal::Standardization& /*out*/) const {}
};

// The short way to write an operation that turns one tensor into another.
class Operation : public FieldOperation {
 public:
  // Describes the result, and throws an Error if the input is unfit. It is called when the
  // pipeline is built, if the input's spec is known by then, and before every apply().
  virtual TensorSpec output_spec(const TensorSpec& input) const = 0;

  // An exception fails this element only.
  virtual Tensor apply(const Tensor& input, OpContext& context) const = 0;

  // Whether each value of the result depends on the same value of the input alone. apply() may then
  // be given many rows of a batch at once.
  virtual bool elementwise() const { return false; }

  void describe_fields(FieldSpecs& specs) const final;
  void apply_to_fields(Fields& fields) const final;
  bool keeps_to_operand() const final { return true; }
  bool takes_runs() const final { return elementwise(); }
};

// An operation and the field that it applies to: what Dataset::map takes.
class Op {
 public:
  using Path = FieldPath;

  // Applies to whole elements. For an Operation, each must be a lone tensor.
  explicit Op(std::shared_ptr<const FieldOperation> operation);

  // Applies to one field, and passes the others on. Chain calls to go deeper: on(0).on("text").
  Op on(std::string name) const;
  Op on(std::size_t index) const;

  // The same, and other fields follow the same random draw. Throws unless the operation moves or
  // mixes images.
  Op on(std::string name, const Companions& companions) const;
  Op on(std::size_t index, const Companions& companions) const;

  const std::shared_ptr<const FieldOperation>& operation() const { return operation_; }
  const Path& path() const { return path_; }

 private:
  Op with(const Companions& companions) const;

  std::shared_ptr<const FieldOperation> operation_;
  Path path_;
};

}  // namespace headrace
#pragma GCC visibility pop
