#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/changes.h"
#include "core/plan.h"
#include "core/table.h"
#include "fold/images.h"

namespace varve {

inline constexpr std::int32_t still_open = -1;

// A plan's entry before it is laid out in columns.
struct Entry {
  std::int32_t image = no_row;
  std::int32_t from = 0;  // Transactions of the batch.
  std::int32_t to = still_open;
  std::int32_t ends = 0;
  bool adds = true;
  Op op = Op::insert;     // What the log mode writes; for soft deletes, `remove` marks the row.
  bool key_only = false;  // Its other cells come from the stored row, if there is one.
};

// What a mode's rules make of a run of changes that holds no truncate, unless the mode is log.
struct Draft {
  std::vector<Entry> entries;
  std::size_t changes_used = 0;  // Fewer than all when copies of long values would take too much memory.
  bool may_repeat = false;
  std::vector<int> telling_columns;
};

Draft draft_by_key(const Table& table, Images& images, std::span<const Change> changes);
Draft draft_by_whole_row(const Table& table, const Images& images, std::span<const Change> changes);
Draft draft_log(const Table& table, Images& images, std::span<const Change> changes);

// Fills in the plan's entries. In log mode they are numbered on from `table.last_seq`.
void lay_out(const Table& table, const Images& images, std::span<const Transaction> transactions, Draft draft,
             Plan& plan);

// The columns that the table's mode adds, for these entries.
arrow::ArrayVector added_values(const Table& table, std::span<const Transaction> transactions,
                                std::span<const Entry> entries, std::int64_t first_seq);

}  // namespace varve
