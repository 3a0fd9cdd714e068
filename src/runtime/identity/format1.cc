#include "runtime/identity/format1.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_replace.h"
#include "core/arithmetic.h"
#include "core/errors.h"
#include "core/tensors.h"
#include "runtime/identity/fingerprint.h"

namespace headrace::internal::format1 {
namespace {

constexpr std::size_t kSampledPieces = 64;

std::vector<std::string> sample_of(std::span<const std::string_view> paths) {
  std::vector<std::string> sample(std::min(paths.size(), kSampledPieces));
  for (std::size_t i = 0; i < sample.size(); ++i)
    sample[i] = paths[i * paths.size() / sample.size()];
  return sample;
}

std::uint64_t hash_contents(const std::vector<std::string>& sample, std::uint64_t hash) {
  constexpr std::int64_t kPieceBytes = 1 << 20;
  std::string piece;
  for (const std::string& path : sample) {
    try {
      const File file(path);
      const auto pieces = static_cast<std::int64_t>(kSampledPieces / sample.size());
      const std::int64_t step = std::max(kPieceBytes, divide_up(file.size(), pieces));
      for (std::int64_t at = 0; at < file.size(); at += step) {
        piece.resize(std::min(kPieceBytes, file.size() - at));
        file.read(at, std::as_writable_bytes(std::span(piece)));
        hash = stable_hash(piece, hash);
      }
    } catch (const Error& error) {
      // A folder or a bad file is for its reader to report. A passing fault must not change the
      // hash.
      if (error.code() == Code::kUnavailable || error.code() == Code::kResourceExhausted)
        throw located(error, {}, {path});
    }
  }
  return hash;
}

// Goes through the ways of choosing one form for each stage that has several.
class FormChoices {
 public:
  explicit FormChoices(const Node& root) { collect(root); }

  // Calls `matches()` under each choice, until it returns true.
  bool any(const auto& matches) {
    constexpr int kMostChoices = 1 << 12;
    for (int tried = 0; tried < kMostChoices; ++tried) {
      if (matches()) return true;
      if (!advance()) break;
    }
    return false;
  }

  const Format1Form* chosen(const Node& node) const {
    const auto found = stages_.find(&node);
    return found == stages_.end() ? nullptr : &found->second.forms[found->second.chosen];
  }

  std::string identity(const Node& node) const {
    const Format1Form* form = chosen(node);
    return form == nullptr ? node.identity.text
                           : absl::StrReplaceAll(node.identity.text, {{form->part, form->was}});
  }

 private:
  struct Candidates {
    std::vector<Format1Form> forms;
    std::size_t chosen = 0;
  };

  void collect(const Node& node) {
    if (node.identity.format1_forms) stages_.try_emplace(&node, node.identity.format1_forms());
    for (const NodePtr& input : node.inputs) collect(*input);
  }

  bool advance() {
    for (auto& [node, stage] : stages_) {
      stage.chosen = (stage.chosen + 1) % stage.forms.size();
      if (stage.chosen != 0) return true;
    }
    return false;
  }

  std::map<const Node*, Candidates> stages_;
};

std::uint64_t add_output(std::uint64_t hash, const Node& node, const FormChoices& choices) {
  if (!node.identity.text.empty()) {
    const Format1Form* form = choices.chosen(node);
    hash = split_mix(stable_hash(choices.identity(node), hash), input_count(node));
    hash = stable_hash(node.identity.adjustable, split_mix(hash, node.identity.length));
    hash = split_mix(hash, form != nullptr && form->digest ? form->digest() : 0);
    if (node.identity.listed != nullptr)
      hash = hash_contents(sample_of(node.identity.listed->paths()), hash);
  }
  for (const NodePtr& input : node.inputs) hash = add_output(hash, *input, choices);
  return hash;
}

std::uint64_t output_fingerprint(const Node& root, const FormChoices& choices) {
  const Replica replica = root.traits.replica.value_or(Replica{0, 1});
  return add_output(split_mix(replica.rank, replica.count), root, choices);
}

// Past 64 MiB, only evenly spaced pieces counted.
std::uint64_t add_column(const Tensor& column, std::uint64_t hash) {
  if (is_string(column.dtype())) {
    for (const std::string_view text : column.values<std::string_view>())
      hash = stable_hash(text, hash);
    return hash;
  }
  constexpr std::size_t kPieces = 1024;
  constexpr std::size_t kPieceBytes = 64 << 10;
  const std::string_view bytes(static_cast<const char*>(column.raw_data()), column.nbytes());
  const std::size_t step = std::max(kPieceBytes, bytes.size() / kPieces);
  for (std::size_t at = 0; at < bytes.size(); at += step)
    hash = stable_hash(bytes.substr(at, kPieceBytes), hash);
  return hash;
}

bool may_have_changed(const Tensor& tensor) {
  return tensor.dtype() == DType::kBytes || tensor.dtype() == DType::kFloat32 ||
         tensor.dtype() == DType::kFloat64;
}

// That of the first element that does not fail. `node` has been planned.
std::optional<Spec> sampled_spec(const Node& node, Context context) {
  constexpr int kMostFailures = 100;
  context.threaded = false;
  const CursorPtr cursor = node.open(context);
  Item item;
  for (int failures = 0; failures < kMostFailures && cursor->next(item); ++failures) {
    if (item.error) continue;
    Spec spec = spec_of(item.element);
    for (TensorSpec& leaf : spec.tensors()) leaf.shape = {kUnknown};  // Other elements may differ.
    return spec;
  }
  return std::nullopt;
}

}  // namespace

bool had_position_fingerprint(const Node& root, const std::function<bool(std::uint64_t)>& accepts) {
  FormChoices choices(root);
  const IdentityOf identity = [&](const Node& node) { return choices.identity(node); };
  return choices.any([&] { return accepts(position_fingerprint(root, identity)); });
}

bool had_output_fingerprint(const Node& root, std::uint64_t seed, std::uint64_t fingerprint) {
  FormChoices choices(root);
  return choices.any(
      [&] { return split_mix(output_fingerprint(root, choices), seed) == fingerprint; });
}

std::vector<Format1Form> forms_of_remote(const NodePtr& remote) {
  const std::string today = std::to_string(position_fingerprint(*remote));
  std::vector<Format1Form> forms;
  FormChoices choices(*remote);
  const IdentityOf identity = [&](const Node& node) { return choices.identity(node); };
  choices.any([&] {
    forms.push_back({today, std::to_string(position_fingerprint(*remote, identity)),
                     [remote, choices] { return output_fingerprint(*remote, choices); }});
    return false;
  });
  return forms;
}

std::vector<Spec> narrowings(const Spec& spec) {
  constexpr std::size_t kMostToMix = 8;
  std::vector<std::size_t> wide;
  Spec all = spec;
  for (std::size_t i = 0; i < spec.tensors().size(); ++i) {
    if (spec.tensors()[i].dtype != DType::kFloat64) continue;
    wide.push_back(i);
    all.tensors()[i].dtype = DType::kFloat32;
  }
  if (wide.empty()) return {spec};
  std::vector<Spec> specs = {all, spec};
  for (unsigned bits = 1; wide.size() <= kMostToMix && bits + 1 < 1U << wide.size(); ++bits) {
    Spec& some = specs.emplace_back(spec);
    for (std::size_t i = 0; i < wide.size(); ++i) {
      if ((bits >> i & 1) != 0) some.tensors()[wide[i]].dtype = DType::kFloat32;
    }
  }
  return specs;
}

std::uint64_t digest(const Element& columns, const Spec& spec) {
  std::uint64_t hash = 0;
  for (std::size_t i = 0; const Tensor& column : columns.tensors()) {
    const DType dtype = spec.tensors()[i++].dtype;
    hash = add_column(is_float(dtype) ? with_floats(column, dtype) : column, hash);
  }
  return hash;
}

Tensor with_floats(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  return visit_number(tensor.dtype(), [&]<typename From>(From) {
    const auto converted = [&]<typename To>(To) {
      return Tensor::build<To>(tensor.shape(), [&](std::span<To> out) {
        std::ranges::transform(tensor.values<From>(), out.begin(), convert<To, From>);
      });
    };
    return dtype == DType::kFloat32 ? converted(float{}) : converted(double{});
  });
}

Converter::Converter(NodePtr node, const Context& context) : spec_(node->traits.spec) {
  if (spec_) return;
  node_ = std::move(node);
  context_ = context;
}

void Converter::operator()(Item& item) {
  const std::span<Tensor> tensors = item.element.tensors();
  if (node_ != nullptr && std::ranges::any_of(tensors, may_have_changed))
    spec_ = sampled_spec(*std::exchange(node_, nullptr), context_.value());
  if (!spec_ || &spec_->structure() != &item.element.structure()) return;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    Tensor& tensor = tensors[i];
    const auto& [shape, dtype] = spec_->tensors()[i];
    if (is_string(tensor.dtype()) && is_string(dtype)) tensor = Tensors::as(dtype, tensor);
    if (is_float(tensor.dtype()) && (dtype == DType::kFloat32 || dtype == DType::kFloat64))
      tensor = with_floats(tensor, dtype);
    // Arrow's tensors were flat.
    if (shape.known() && shape != tensor.shape() && shape.count() == tensor.shape().count())
      tensor = tensor.reshape(std::span(shape.begin(), shape.end()));
  }
}

void convert_held_elements(Cursor& cursor, const Node& node, const Context& context) {
  if (auto* stateful = dynamic_cast<StatefulCursor*>(&cursor))
    stateful->convert_saved_items(node.identity.held_spec ? Converter(*node.identity.held_spec)
                                                          : Converter(node.input(), context));
}

}  // namespace headrace::internal::format1
