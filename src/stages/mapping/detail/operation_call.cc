#include "stages/mapping/detail/operation_call.h"

#include <algorithm>
#include <utility>

#include "core/errors.h"
#include "core/fields.h"

namespace headrace::internal {

// A scalar holds its value inline, and strings are copied when the batch is finished.
std::optional<Tensor> Destination::room(std::size_t column, const TensorSpec& spec) const {
  if (spec.shape.rank() == 0 || is_string(spec.dtype)) return std::nullopt;
  const Tensor& whole = batch->tensors()[column];
  if (run_size == 0)
    return is_row_of(spec, whole.spec()) ? std::optional(whole.row(row)) : std::nullopt;
  if (spec.shape[0] != run_size || !is_row_of({spec.shape.row(), spec.dtype}, whole.spec()))
    return std::nullopt;
  return Tensors::rows(whole, row, run_size);
}

Rng OperationCall::rng(int index) const {
  // Any other sequence belongs to another stage.
  if (index < 0 || index >= site_.op.operation()->random_sequences()) {
    fail(Code::kFailedPrecondition, "apply() asked for rng(", index,
         "); override random_sequences() to return more than that");
  }
  return item_.key.rng(site_.random_stage + index);
}

void OperationCall::call_another(Op op, int first_sequence, bool is_last) const {
  const Site site{std::move(op), site_.random_stage + first_sequence, site_.file_watchers,
                  site_.follows_batch, site_.follows_window};
  OperationCall call(site, item_, memory_, is_last ? destination_ : Destination{});
  site.op.operation()->apply_to_fields(call);
}

void OperationCall::set_file(const Tensor& path) {
  item_.from.set_file(path);
  if (site_.file_watchers != nullptr) site_.file_watchers->tell(item_.from.file);
}

Tensor OperationCall::allocate(const TensorSpec& spec) {
  const Element* batch = destination_.batch;
  const Structure& structure = whole_.structure();
  if (batch != nullptr && &batch->structure() == &structure &&
      std::exchange(operand_has_room_, false)) {
    const std::optional<std::size_t> column = operand_index(structure, path_);
    if (auto room = column ? destination_.room(*column, spec) : std::nullopt)
      return *std::move(room);
  }
  return internal::allocate(memory_, spec);
}

Tensor OperationCall::allocate_field(std::string_view name, const TensorSpec& spec) {
  const Element* batch = destination_.batch;
  // Only at the top is the lookup sure not to throw, whatever layout the batch has.
  if (batch != nullptr && scope_of(whole_.structure(), path_).empty()) {
    const std::optional<std::size_t> column = find_tensor(batch->structure(), {}, name);
    std::optional<Tensor> room = column ? destination_.room(*column, spec) : std::nullopt;
    if (room && std::ranges::count(whole_.tensors(), room->raw_data(), &Tensor::raw_data) == 0)
      return *std::move(room);
  }
  return internal::allocate(memory_, spec);
}

}  // namespace headrace::internal
