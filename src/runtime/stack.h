// Putting rows together into a batch.
#pragma once

#include <cstdint>
#include <span>

#include "core/memory/block_pool.h"
#include "runtime/item.h"

namespace headrace::internal {

// The key of a batch, or of another group, whose first row has the key `first`.
inline Key batch_key(const Key& first) { return first.child(0x6261746368); }

// Makes `batch` an unfilled batch of `rows` elements of `spec`, whose shapes must be known. Its
// byte strings are only placeholders until stack_strings().
void allocate_batch(const Spec& spec, std::int64_t rows, BlockPool& memory, Element& batch);

// Copies the numbers of `element` to `row` of `batch`, unless they were made there, and releases
// them. If the element does not fit the batch, does nothing and returns false.
bool place(Element& element, const Element& batch, std::int64_t row);

// Undoes place(): the element's numbers become views of its row.
void unplace(Element& element, const Element& batch, std::int64_t row);

// Fills in the byte strings of `batch`, after every one of `rows` has been placed.
void stack_strings(std::span<const Item> rows, Element& batch);

// Throws unless all the rows have one structure, dtype and shape, naming two that differ.
void check_alike(std::span<const Item> rows);

// Stacks `rows` into `batch`, and uses them up. Throws as check_alike() does.
void stack(std::span<Item> rows, BlockPool& memory, Element& batch);

// Gives `group` the key that goes with `rows`, and their first error. Returns whether there is
// none.
bool begin_group(std::span<const Item> rows, Item& group);

// The first size that all the tensors of `batch` share. Throws if there is none.
std::int64_t row_count(const Element& batch);

// Row `row` of each tensor of `batch`, or every row.
void read_row(const Element& batch, std::int64_t row, Element& out);
std::vector<Element> rows_of(const Element& batch);

// " in cats/1.jpg" or " in row 3", for a message.
std::string whereabouts(std::span<const Item> rows, std::size_t row);

}  // namespace headrace::internal
