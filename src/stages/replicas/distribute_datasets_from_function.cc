#include "stages/replicas/distribute_datasets_from_function.h"

#include "headrace/replicas.h"
#include "stages/joining/zip.h"

namespace headrace {

using namespace internal;

std::int64_t InputContext::get_per_replica_batch_size(std::int64_t global_batch_size) const {
  require(num_replicas_in_sync >= 1 && global_batch_size % num_replicas_in_sync == 0,
          "get_per_replica_batch_size",
          absl::StrCat("a batch of ", global_batch_size, " does not divide evenly among ",
                       num_replicas_in_sync, " replicas"));
  return global_batch_size / num_replicas_in_sync;
}

Dataset internal::distributed(const std::vector<Dataset>& datasets,
                              const std::vector<Device>& devices) {
  constexpr char kName[] = "distribute_datasets_from_function";
  require(!devices.empty(), kName, "there must be at least 1 device");
  std::vector<ZipInput> inputs;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    const Traits& traits = Node::of(datasets[i])->traits;
    require(!traits.placement || traits.placement->device == devices[i], kName,
            absl::StrCat("the dataset for ", devices[i].name(), " goes to another device"));
    inputs.push_back({.dataset = traits.placement ? datasets[i] : datasets[i].to_device(devices[i]),
                      .own_key = traits.shard == 0 && !traits.replica});
  }
  Node node = zipped(kName, Structure::Kind::kTuple, inputs);
  // They share one iterator, so they cannot fall out of step.
  node.traits.replica.reset();
  node.traits.has_streams = false;
  node.traits.divided = false;
  return std::move(node).finish();
}

Dataset distribute_datasets_from_function(
    const std::function<Dataset(const InputContext&)>& function,
    const std::vector<Device>& devices) {
  const std::int64_t count = std::ssize(devices);
  std::vector<Dataset> datasets;
  for (std::int64_t id = 0; id < count; ++id) datasets.push_back(function({count, id, count}));
  return distributed(datasets, devices);
}

}  // namespace headrace
