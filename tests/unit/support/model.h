#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/table.h"
#include "support/rows.h"
#include "support/script.h"

// What each mode must leave in the destination, worked out a change at a time, with no batches and no plans.
namespace varve::tests {

// Tables that begin together, at a snapshot.
struct Start {
  std::size_t position = 0;
  std::vector<std::size_t> tables;
  bool loads_rows = true;
  // A snapshot that a fault made useless has no tables, yet it may have moved the clock: this is what the
  // next run found.
  std::int64_t clock_found = 0;
};

struct Expectation {
  std::vector<Mode> modes;  // By table.
  Preset preset = Preset::varve;
  std::vector<Start> starts;  // In order.
};

// By table, in the stored columns, as of `position`.
std::vector<Rows> expected_rows(const Script& script, const Expectation& expectation, std::size_t position);

}  // namespace varve::tests
