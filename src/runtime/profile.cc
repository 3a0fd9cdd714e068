#include "runtime/profile.h"

#include <algorithm>

#include "runtime/node.h"

namespace headrace::internal {

Meter::Meter(const Node& node, Trace* trace)
    : Account(node.label.empty() ? node.name : node.label, trace),
      role(node.role),
      unwritten(node.unwritten) {}

NodePtr Profile::label(const Node& root, const Meter* opener) {
  const Lock lock(mutex_);
  if (opener == nullptr) return label(root, Entry::kRoot, 0);
  const auto entry = std::ranges::find(entries_, opener, &Entry::meter);
  return label(root, static_cast<int>(entry - entries_.begin()), Entry::kInner);
}

NodePtr Profile::label(const Node& node, int consumer, int input) {
  // Arguments are left out, as each inner dataset may have its own.
  const std::string_view kind = std::string_view(node.name).substr(0, node.name.find('('));
  int index = consumer + 1;
  for (; index < std::ssize(entries_); ++index) {
    const Entry& entry = entries_[index];
    if (entry.consumer == consumer && entry.input == input && entry.kind == kind) break;
  }
  if (index == std::ssize(entries_)) {
    meters_.push_back(std::make_unique<Meter>(node, trace_.get()));
    entries_.push_back({meters_.back().get(), consumer, input, std::string(kind)});
  }
  auto labelled = std::make_shared<Node>(node);
  labelled->meter = entries_[index].meter;
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    labelled->inputs[i] = label(*node.inputs[i], index, i);
  }
  return labelled;
}

std::vector<Profile::Entry> Profile::entries() const {
  const Lock lock(mutex_);
  return entries_;
}

}  // namespace headrace::internal
