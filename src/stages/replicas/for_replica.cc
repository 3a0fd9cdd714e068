#include "stages/replicas/for_replica.h"

#include "core/arithmetic.h"
#include "core/system/launcher.h"
#include "core/tensors.h"
#include "runtime/stack.h"
#include "stages/batching/batch.h"

namespace headrace {
namespace internal {
namespace {

Tensor padded(const Tensor& tensor, std::int64_t rows, BlockPool& memory) {
  const Shape shape = tensor.shape().row().batched(rows);
  if (shape == tensor.shape()) return tensor;
  if (is_string(tensor.dtype())) {
    const auto values = tensor.values<std::string_view>();
    std::vector strings(values.begin(), values.end());
    strings.resize(shape.count());
    return Tensors::copy_strings({shape, tensor.dtype()}, strings);
  }
  Tensor result = allocate(memory, {shape, tensor.dtype()});
  std::byte* out = Tensors::writable(result);
  std::fill(std::copy_n(Tensors::writable(tensor), tensor.nbytes(), out), out + result.nbytes(),
            std::byte{});
  return result;
}

class ForReplicaCursor final : public StatelessCursor {
 public:
  ForReplicaCursor(CursorPtr input, const ForReplicaStage& stage, BlockPool& memory)
      : StatelessCursor(std::move(input)), stage_(stage), memory_(memory) {}

  bool next(Item& out) override {
    if (!pull(out)) return false;
    out.key = out.key.child(stage_.replica.rank);
    const bool filler = std::exchange(out.filler, false);
    try {
      if (!out.error) take_share(out.element, filler);
    } catch (...) {
      out.fail_in("for_replica");
    }
    return true;
  }

  Readiness await(std::chrono::milliseconds limit) override { return input_->await(limit); }
  std::int64_t skip(std::int64_t count) override { return input_->skip(count); }

 private:
  void take_share(Element& batch, bool filler) const {
    const std::int64_t rows = row_count(batch);
    const Share share =
        stage_.divided ? Share{0, filler ? 0 : rows} : share_of(rows, stage_.replica);
    if (share.size < rows) {
      for (Tensor& column : batch.tensors())
        column = Tensors::rows(column, share.first, share.size);
    }
    if (stage_.pad) {
      const std::int64_t whole = std::max(stage_.batch_size, stage_.divided ? 0 : rows);
      pad(batch, share.size, divide_up(whole, stage_.replica.count));
    } else if (share.size == 0) {
      (*stage_.warn_once)(
          absl::StrCat("for_replica: a batch has fewer rows than there are replicas, so this one's "
                       "share is empty. ",
                       stage_.batch_size > 0 && stage_.batch_size < stage_.replica.count
                           ? "Make the batch size at least the number of replicas"
                           : "Give batch drop_remainder",
                       ", or give for_replica pad"));
    }
  }

  void pad(Element& batch, std::int64_t rows, std::int64_t size) const {
    for (Tensor& column : batch.tensors()) column = padded(column, size, memory_);
    Tensor valid = allocate(memory_, {{size}, DType::kBool});
    auto* flags = reinterpret_cast<bool*>(Tensors::writable(valid));
    std::fill(std::fill_n(flags, rows, true), flags + size, false);
    batch = Element::tuple({std::move(batch), std::move(valid)});
  }

  const ForReplicaStage& stage_;
  BlockPool& memory_;
};

Spec spec_of_share(Spec spec, const ForReplicaStage& stage, bool batched) {
  std::int64_t size = kUnknown;
  for (std::size_t i = 0; i < spec.tensors().size(); ++i) {
    const Shape& shape = spec.tensors()[i].shape;
    require(shape.rank() > 0, "for_replica",
            field_name(spec.structure(), i) +
                " is a scalar; put this after a batch of the global size");
    size = std::max(size, shape[0]);
  }
  if (stage.pad && (size != kUnknown || (batched && stage.batch_size > 0))) {
    size = divide_up(std::max(size, stage.batch_size), stage.replica.count);
  } else if (size != kUnknown) {
    size = share_of(size, stage.replica).size;
  }
  for (TensorSpec& column : spec.tensors()) column.shape = column.shape.row().batched(size);
  return stage.pad ? Spec::tuple({std::move(spec), TensorSpec{{size}, DType::kBool}}) : spec;
}

}  // namespace

CursorPtr ForReplicaStage::open(const Node& node, const Context& context) const {
  return std::make_unique<ForReplicaCursor>(node.input()->open(context), *this,
                                            *context.resources->memory);
}

const Node* batch_behind(const Node& node) {
  // Padding depends on all the rows, so a replica cannot make only its own.
  if (const auto* batch = node.as<BatchStage>()) return batch->combine ? nullptr : &node;
  return node.flow.keeps_elements() ? batch_behind(*node.input()) : nullptr;
}

void require_whole_examples(const Node& batch) {
  const Node* node = batch.input().get();
  while (node->flow.keeps_positions() || node->flow.keeps_elements()) node = node->input().get();
  const auto* stage = node->as<ForReplicaStage>();
  require(stage == nullptr || node->traits.batched || stage->batch_size > 0, batch.name(),
          "this follows a for_replica that has no batch before it, and so would cut each example; "
          "put for_replica after batch");
}

}  // namespace internal

using namespace internal;

Dataset Dataset::for_replica(std::int64_t rank, std::int64_t count,
                             const ReplicaOptions& options) const {
  Node node =
      Node::after(*this, absl::StrCat("for_replica(", rank, ", ", count, ")"), Flow::other());
  require(count >= 1, node.name(), "there must be at least 1 replica");
  require(rank >= 0 && rank < count, node.name(),
          absl::StrCat("the rank must be from 0 to ", count - 1));
  require(!node.traits.replica, node.name(),
          node.traits.has_streams ? "from_streams has divided the batches already"
                                  : "the batches have been through for_replica already");
  node.require_host();
  node.require_rows();
  node.limit_access(Access::kStream);
  node.flow.needs_order = true;
  node.traits.replica = {rank, count};
  node.traits.padded_rows = options.pad;
  node.traits.divided |= count > 1 && node.traits.reshuffled;

  // On a table, the state is a count of steps.
  const Node* batch = batch_behind(*node.input());
  const bool on_table = batch != nullptr && batch->input()->traits.access != Access::kStream;
  node.identity.text =
      absl::StrCat("for_replica", options.pad ? " padded" : "", on_table ? " on a table" : "");

  auto stage = std::make_shared<ForReplicaStage>();
  stage->replica = {rank, count};
  stage->pad = options.pad;
  stage->batch_size = std::exchange(node.traits.batch_size, 0);
  if (std::optional<Spec>& spec = node.traits.spec)
    spec = spec_of_share(*spec, *stage, node.traits.batched);
  return std::move(node).finish(std::move(stage));
}

Dataset Dataset::for_replica(const ReplicaOptions& options) const {
  const RankInfo place = in_stage("for_replica", rank_in_job);
  return for_replica(place.rank, place.count, options);
}

}  // namespace headrace
