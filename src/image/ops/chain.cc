// How chains are described and merged. chain_call.cc runs them.
#include "image/ops/chain.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_join.h"
#include "core/errors.h"
#include "core/fields.h"
#include "image/ops/tensors.h"
#include "ops/combinator.h"

namespace headrace::image {
namespace {

// Calls `visit` for each step of `chain` that moves pixels.
void for_each_mover(auto& chain, const auto& visit) {
  if (chain.decoding) visit(*chain.decoding);
  for (auto& move : chain.moves) visit(move);
  for (auto& retouch : chain.retouches) {
    if (retouch.warps) visit(retouch);
  }
}

// Whether one pass can make `move` after the `earlier` moves.
bool can_follow(const std::vector<Move>& earlier, const Move& move) {
  return std::ranges::none_of(earlier, [&](const Move& other) {
    return (move.resizing && other.blocks_resizing) ||
           (move.fill && other.fill && move.fill != other.fill);
  });
}

// Null if one pass cannot do both.
std::shared_ptr<const Chain> joined(const Chain& first, const Chain& next) {
  const bool comes_before_normalizing =
      !next.moves.empty() || !next.retouches.empty() || next.normalization;
  if (next.decoding || first.erasing || (first.normalization && comes_before_normalizing) ||
      (!first.retouches.empty() && !next.moves.empty()))
    return nullptr;
  auto both = std::make_shared<Chain>(first);
  for (const Move& move : next.moves) {
    if (!can_follow(first.moves, move)) return nullptr;
    both->moves.push_back(move);
  }
  both->retouches.insert(both->retouches.end(), next.retouches.begin(), next.retouches.end());
  if (next.normalization) both->normalization = next.normalization;
  both->erasing = next.erasing;
  return both;
}

}  // namespace

Op as_op(Move move) {
  auto chain = std::make_shared<Chain>();
  chain->moves.push_back(std::move(move));
  return Op(std::move(chain));
}

Op as_op(Retouch retouch) {
  auto chain = std::make_shared<Chain>();
  chain->retouches.push_back(std::move(retouch));
  return Op(std::move(chain));
}

std::string Chain::name() const {
  std::vector<std::string> names;
  if (decoding) names.push_back(decoding->name);
  for (const Move& move : moves) names.push_back(move.name);
  for (const Retouch& retouch : retouches) names.push_back(retouch.name);
  if (normalization) names.push_back(normalization->name);
  if (erasing) names.push_back(erasing->name);
  return absl::StrJoin(names, " + ");
}

int Chain::random_sequences() const {
  return static_cast<int>(std::ranges::count_if(moves, &Move::random) +
                          std::ranges::count_if(retouches, &Retouch::random) + (erasing ? 1 : 0));
}

std::shared_ptr<const FieldOperation> Chain::followed_by(const std::any& recipe) const {
  if (const auto* next = std::any_cast<const Chain*>(&recipe)) return joined(*this, **next);
  if (const auto* normalize = std::any_cast<Normalization>(&recipe)) {
    Chain next;
    next.normalization = *normalize;
    return joined(*this, next);
  }
  const auto* rest = std::any_cast<std::shared_ptr<const internal::Combinator>>(&recipe);
  const bool only_decodes = decoding && name() == decoding->name && keeps_to_operand();
  return rest != nullptr && only_decodes ? decoding_for(*this, *rest) : nullptr;
}

std::shared_ptr<const FieldOperation> Chain::with(const Companions& companions) const {
  auto chain = std::make_shared<Chain>(*this);
  bool moves_pixels = false;
  for_each_mover(*chain, [&](auto& step) {
    step.followers.fields = companions;
    step.name += internal::describe(companions);
    moves_pixels = true;
  });
  if (!moves_pixels) return nullptr;
  internal::require(companions.labels.names().empty() || !companions.boxes.names().empty(), name(),
                    "labels go with boxes, so name those too");
  return chain;
}

bool Chain::keeps_to_operand() const {
  bool is_alone = true;
  for_each_mover(*this, [&](const auto& step) {
    is_alone &= internal::describe(step.followers.fields).empty();
  });
  return is_alone;
}

void Chain::describe_fields(FieldSpecs& specs) const {
  const TensorSpec input = specs.operand();
  specs.operand() = output_spec(input);
  Size size = kUnknown;
  if (decoding) {
    describe_companions(decoding->followers.fields, size, specs);
  } else {
    const Shape frame = frame_of(input).shape;
    size = {frame[0], frame[1]};
  }
  for (const Move& move : moves) {
    size = move.size(size);
    describe_companions(move.followers.fields, size, specs);
  }
  for (const Retouch& retouch : retouches)
    describe_companions(retouch.followers.fields, size, specs);
}

}  // namespace headrace::image
