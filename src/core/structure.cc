#include "headrace/structure.h"

#include <algorithm>
#include <memory>
#include <span>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "core/errors.h"
#include "core/system/process_wide.h"

namespace headrace {

using internal::fail;

namespace {

// A structure, or one that is being looked for.
struct Description {
  Structure::Kind kind;
  std::span<const Structure::Child> children;

  bool operator==(const Description& other) const {
    return kind == other.kind &&
           std::ranges::equal(children, other.children, [](const auto& one, const auto& another) {
             return one.structure == another.structure && one.name == another.name;
           });
  }

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Description& description) {
    for (const Structure::Child& child : description.children)
      hash = Hash::combine(std::move(hash), &*child.structure, child.name);
    return Hash::combine(std::move(hash), description.kind, description.children.size());
  }
};

constexpr std::size_t kKeptForGood = 1024;

// Every tuple and dict structure that is alive. Most programs have a handful.
struct Registry {
  internal::Mutex mutex;
  absl::flat_hash_map<Description, const Structure*> structures ABSL_GUARDED_BY(mutex);
};

}  // namespace

Structure::Structure(Kind kind, std::vector<Child> children)
    : kind_(kind), children_(std::move(children)), tensor_count_(kind == Kind::kTensor ? 1 : 0) {
  for (Child& child : children_) {
    child.offset = tensor_count_;
    tensor_count_ += child.structure->tensor_count();
  }
}

const Structure& Structure::tensor() {
  static const Structure* const lone = new Structure(Kind::kTensor, {});
  return *lone;
}

StructureRef Structure::of(Kind kind, std::vector<Child> children) {
  if (kind == Kind::kTensor) return &tensor();
  for (std::size_t i = 1; kind == Kind::kDict && i < children.size(); ++i) {
    if (children[i - 1].name >= children[i].name) {
      fail(Code::kInvalidArgument, "the name \"", children[i].name,
           "\" is repeated or out of order in a dict");
    }
  }
  std::unique_ptr<Structure> made;  // If this throws, its children are released after the lock.
  auto& registry = internal::process_wide<Registry>();
  const internal::Lock lock(registry.mutex);
  if (const auto found = registry.structures.find({kind, children});
      found != registry.structures.end())
    return found->second;
  made.reset(new Structure(kind, std::move(children)));
  made->counted_ = registry.structures.size() >= kKeptForGood;
  registry.structures.emplace(Description{kind, made->children_}, made.get());
  return made.release();
}

// Only under the registry's lock does the count reach 0, so of() never finds a dying structure.
void Structure::release() const noexcept {
  for (std::int64_t count = references_; count > 1;) {
    if (references_.compare_exchange_weak(count, count - 1)) return;
  }
  auto& registry = internal::process_wide<Registry>();
  {
    const internal::Lock lock(registry.mutex);
    if (--references_ > 0) return;
    registry.structures.erase(Description{kind_, children_});
  }
  delete this;
}

const Structure::Child& Structure::child(std::size_t index) const {
  if (kind_ != Kind::kTuple || index >= children_.size()) {
    fail(Code::kNotFound, "there is no field ", index, " in ", to_string());
  }
  return children_[index];
}

const Structure::Child& Structure::child(std::string_view name) const {
  const auto found = std::ranges::lower_bound(children_, name, std::less(), &Child::name);
  if (kind_ != Kind::kDict || found == children_.end() || found->name != name) {
    fail(Code::kNotFound, "there is no field \"", name, "\" in ", to_string());
  }
  return *found;
}

std::string Structure::path(std::size_t index) const {
  for (std::size_t i = 0; i < children_.size(); ++i) {
    const Child& child = children_[i];
    if (index >= child.offset + child.structure->tensor_count()) continue;
    const std::string rest = child.structure->path(index - child.offset);
    return absl::StrCat(kind_ == Kind::kDict ? child.name : absl::StrCat(i),
                        rest.empty() ? "" : ".", rest);
  }
  return "";
}

std::string Structure::labelled(const std::string* labels) const {
  if (kind_ == Kind::kTensor) return labels != nullptr ? *labels : "tensor";
  const bool dict = kind_ == Kind::kDict;
  std::string text = dict ? "{" : "(";
  for (const Child& child : children_) {
    if (text.size() > 1) text += ", ";
    if (dict) absl::StrAppend(&text, "\"", child.name, "\": ");
    text += child.structure->labelled(labels != nullptr ? labels + child.offset : nullptr);
  }
  return text + (dict ? "}" : ")");
}

}  // namespace headrace
