#include "tools/train/memory.h"

#include <algorithm>
#include <ranges>

#include "core/arithmetic.h"
#include "core/errors.h"

namespace headrace::train {
namespace {

// One in use and one on its way, with room for their uint8 forms and for rounding.
constexpr std::size_t kBatchesInFlight = 3;

constexpr std::size_t kMiB = 1 << 20;

struct DryKernel final : Kernel {
  void forward(const Buffers& /*buffers*/, Mode /*mode*/) override {}
  void backward(const Buffers& /*buffers*/) override {}
};

// It counts what is allocated, and does nothing.
class DryBackend final : public Backend {
 public:
  explicit DryBackend(const BackendOptions& like)
      : Backend({.format = like.format, .pad_channels = like.pad_channels}) {}

  std::string description() const override { return ""; }
  Device device() const override { return {}; }
  Stream stream() const override { return {}; }
  std::size_t capacity() const override { return kNoMemoryLimit; }
  void copy(const void* /*source*/, void* /*target*/, std::size_t /*bytes*/) override {}
  void finish() override {}
  std::unique_ptr<Kernel> compile(const LibraryLayer& /*layer*/, const Dims& /*input*/) override {
    return std::make_unique<DryKernel>();
  }
  void run(const Job& /*job*/) override {}

 private:
  Array zeros(std::size_t /*bytes*/) override { return std::make_shared<std::byte>(); }
};

struct Need {
  std::size_t model;
  std::size_t batches;
};

// Texts are taken to be short. Longer ones meet the limit when they come.
Need need_of(const Backend& backend, const Model& model, const Descent& descent, int replicas,
             int batch_size) {
  DryBackend dry(backend.options());
  Replica replica(dry, model, descent, false);
  std::map<std::string, std::size_t> fields;
  for (const Graph& graph : model.objectives) {
    replica.prepare(graph, {.size = batch_size, .tokens = 8}, Mode::kTraining);
    for (const Graph::Node& node : graph.nodes) {
      if (const auto* input = std::get_if<Input>(&node.layer))
        fields[input->field] = node.output.count();
    }
  }
  Need need{backend.allocated() + replicas * dry.allocated(), 0};
  for (const auto& [name, count] : fields)
    need.batches += kBatchesInFlight * replicas * batch_size * count * sizeof(float);
  if (replicas > 1)
    need.model +=
        std::ranges::max(model.groups(), {}, &Model::Group::weights).weights * sizeof(float);
  return need;
}

}  // namespace

MemoryShares share_memory(const Backend& backend, const Model& model, const Descent& descent,
                          int replicas, int batch_size) {
  const std::size_t limit = backend.options().memory_limit;
  const std::size_t room = std::min(limit, backend.capacity());
  const auto fits = [&](int size) {
    const Need need = need_of(backend, model, descent, replicas, size);
    return need.model + need.batches <= room;
  };
  const Need need = need_of(backend, model, descent, replicas, batch_size);
  if (need.model + need.batches <= room) {
    if (limit != kNoMemoryLimit) return {.batches = limit - need.model, .workspace = 0};
    return {.batches = kNoMemoryLimit, .workspace = (room - need.model - need.batches) / 2};
  }

  const auto sizes = std::views::iota(1, batch_size);
  const auto largest = std::ranges::partition_point(sizes, fits) - sizes.begin();
  const auto advice =
      largest >= 16 ? largest / 8 * 8 : largest;  // Tensor cores like multiples of 8.
  internal::fail(
      Code::kResourceExhausted, "a batch of ", batch_size, " needs ",
      internal::divide_up(need.model + need.batches, kMiB), " MiB, but ",
      room == limit ? "--gpu_memory_limit is " : backend.device().name() + " has ", room / kMiB,
      " MiB; ",
      largest > 0 ? absl::StrCat("try --batch_size=", advice) : "not even a batch of 1 fits");
}

}  // namespace headrace::train
