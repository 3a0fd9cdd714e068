#include "runtime/identity/history.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/errors.h"
#include "runtime/identity/fingerprint.h"
#include "runtime/node.h"

namespace headrace::internal {
namespace {

[[noreturn]] void refuse_take_and_skip() {
  fail(Code::kFailedPrecondition,
       "take and skip of one dataset would share rows, since it puts other rows first in each "
       "epoch; use split, and then shuffle each part. For only a look at the data, use an iterator "
       "in place of take");
}

// The live cuts of every shuffled dataset. A function that builds its pipeline from the start makes
// a new History each time, so only this list can tell that its take and its skip belong together.
class LiveCuts {
 public:
  static LiveCuts& all() {
    static auto& cuts = *new LiveCuts;
    return cuts;
  }

  void add(const std::shared_ptr<const Cut>& cut) {
    const Lock lock(mutex_);
    std::erase_if(cuts_, [](const auto& other) { return other.expired(); });
    cuts_.push_back(cut);
  }

  bool has_opposite_of(const Cut& cut) {
    const Lock lock(mutex_);
    return std::ranges::any_of(cuts_, [&](const std::weak_ptr<const Cut>& each) {
      const std::shared_ptr<const Cut> other = each.lock();
      return other != nullptr && other->whole == cut.whole && other->place == cut.place &&
             other->kind != cut.kind;
    });
  }

 private:
  Mutex mutex_;
  std::vector<std::weak_ptr<const Cut>> cuts_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

std::shared_ptr<EpochCount> History::count_for(std::uint64_t likeness) {
  const Lock lock(mutex_);
  std::shared_ptr<EpochCount>& count = counts_[likeness];
  if (count == nullptr) count = std::make_shared<EpochCount>();
  return count;
}

std::shared_ptr<const Cut> History::add(const Cut& cut) {
  const Lock lock(mutex_);
  Uses& uses = cuts_[{cut.whole, cut.kind, cut.place}];
  std::shared_ptr<const Cut> shared = uses.alive.lock();
  if (shared != nullptr) return shared;
  shared = std::make_shared<const Cut>(cut);
  if (cut.drifts) LiveCuts::all().add(shared);
  uses.alive = shared;
  return shared;
}

void History::use(const Cut& cut, std::uint64_t seed) {
  if (cut.drifts && LiveCuts::all().has_opposite_of(cut)) refuse_take_and_skip();
  const Lock lock(mutex_);
  const bool is_part = cut.kind == Cut::Kind::kPart;
  for (const auto& [key, other] : cuts_) {
    const auto& [whole, kind, place] = key;
    const bool opposite = is_part ? kind == cut.kind && place != cut.place
                                  : kind != cut.kind && kind != Cut::Kind::kPart;
    if (whole != cut.whole || !opposite) continue;
    // Any two of these signs will do. One alone is also true of a look at the first few elements.
    const int signs = int{!other.alive.expired()} + int{other.seed.has_value()} +
                      int{is_part || place == cut.place};
    if (signs < 2) continue;
    if (other.seed.value_or(seed) != seed) {
      fail(Code::kFailedPrecondition,
           "two parts of one shuffled dataset have different seeds in their options, so they would "
           "share rows; split before shuffling, or give with_options the seed before dividing");
    }
    if (cut.drifts) refuse_take_and_skip();
  }
  cuts_[{cut.whole, cut.kind, cut.place}].seed = seed;
}

void mark_as_cut(Node& node, Cut::Kind kind, std::int64_t place) {
  const Node* whole = node.input().get();
  const Traits& traits = whole->traits;
  // An endless stream has every row on both sides anyway, and nobody divides one.
  if (traits.history == nullptr || traits.cardinality == kInfinite) return;
  for (; whole->flow.inputs_per_element() > 0; whole = whole->input().get())
    place = saturating_multiply(place, whole->flow.inputs_per_element());
  node.identity.cut = traits.history->add(
      {position_fingerprint(*whole), kind, place, traits.reshuffled || traits.substitutes});
}

void use_cuts(const Node& root, std::uint64_t seed) {
  if (root.identity.cut != nullptr)
    in_stage(root.name(), [&] { root.traits.history->use(*root.identity.cut, seed); });
  for (const NodePtr& input : root.inputs) use_cuts(*input, seed);
  if (root.identity.remote != nullptr) use_cuts(*root.identity.remote, seed);
}

}  // namespace headrace::internal
