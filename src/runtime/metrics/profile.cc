#include "runtime/metrics/profile.h"

#include <algorithm>

#include "runtime/node.h"

namespace headrace::internal {

Meter::Meter(const Display& display, Trace* trace)
    : Account(display.label.empty() ? display.name : display.label, trace),
      role(display.role),
      hidden(display.hidden),
      advice(display.advice),
      drawn(display.sources) {}

NodePtr Profile::label(const Node& root, const Meter* opener) {
  const Lock lock(mutex_);
  if (opener == nullptr) return label(root, Entry::kRoot, 0);
  const auto entry = std::ranges::find(entries_, opener, &Entry::meter);
  return label(root, static_cast<int>(entry - entries_.begin()), Entry::kInner);
}

int Profile::entry_for(const Display& display, int consumer, int input) {
  // Arguments are left out, as each inner dataset may have its own.
  const std::tuple place(consumer, input, display.name.substr(0, display.name.find('(')));
  if (const auto found = places_.find(place); found != places_.end()) return found->second;
  meters_.push_back(std::make_unique<Meter>(display, trace_.get()));
  entries_.push_back({meters_.back().get(), consumer, input});
  return places_[place] = static_cast<int>(entries_.size() - 1);
}

NodePtr Profile::label(const Node& node, int consumer, int input) {
  const int index = entry_for(node.display, consumer, input);
  Meter* meter = entries_[index].meter;
  if (node.identity.streams_files && meter->reading == nullptr) {
    const int reading = entry_for({.name = "read_files", .role = Role::kReading}, index, 0);
    meter->reading = entries_[reading].meter;
  }
  auto labelled = std::make_shared<Node>(node);
  labelled->display.meter = meter;
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    labelled->inputs[i] = label(*node.inputs[i], index, node.display.adds_up_inputs ? 0 : i);
  }
  return labelled;
}

std::vector<Profile::Entry> Profile::entries() const {
  const Lock lock(mutex_);
  return entries_;
}

}  // namespace headrace::internal
