#pragma once

#include "core/plan.h"
#include "core/table.h"
#include "support/rows.h"

namespace varve::tests {

// Carries out a plan a row at a time, as core/plan.h words it. `stored` is in the order in which rows were
// added.
void execute(const Table& table, const Plan& plan, Rows& stored);

}  // namespace varve::tests
