// Reading the checkpoints and caches of format 1, which release 0.1 wrote. They know their pipeline
// by one number. Their text is stored as bytes, and floats that are now float64 may be float32.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "runtime/node.h"

namespace headrace::internal::format1 {

// Whether `accepts` is true of any fingerprint that a position in `root` may have had.
bool had_position_fingerprint(const Node& root, const std::function<bool(std::uint64_t)>& accepts);

// Whether a cache of `root` may have had this fingerprint.
bool had_output_fingerprint(const Node& root, std::uint64_t seed, std::uint64_t fingerprint);

// For a source whose identity holds the position_fingerprint() of `remote`.
std::vector<Format1Form> forms_of_remote(const NodePtr& remote);

// `spec`, with each choice of its float64 tensors made float32: all first, then none, then the
// others unless they are very many. Python's floats and NumPy's can no longer be told apart.
std::vector<Spec> narrowings(const Spec& spec);

// The hash that a cache had of a table in memory, whose columns had the dtypes of `spec`.
std::uint64_t digest(const Element& columns, const Spec& spec);

// Gives stored elements the dtypes that a stage's output has today.
class Converter {
 public:
  // If the stage's spec is not known, the first conversion makes an element to learn it.
  Converter(NodePtr node, const Context& context);
  explicit Converter(Spec spec) : spec_(std::move(spec)) {}

  void operator()(Item& item);

 private:
  NodePtr node_;  // Null once the spec has been looked for.
  std::optional<Context> context_;
  std::optional<Spec> spec_;
};

// Has the cursor of `node`, which holds elements, convert those that it restores.
void convert_held_elements(Cursor& cursor, const Node& node, const Context& context);

// `tensor`, which is of floats, in another dtype of floats.
Tensor with_floats(const Tensor& tensor, DType dtype);

}  // namespace headrace::internal::format1
