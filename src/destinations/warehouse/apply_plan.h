#pragma once

#include "core/plan.h"
#include "core/table.h"
#include "destinations/warehouse/dialect.h"
#include "destinations/warehouse/driver.h"

namespace varve::warehouse {

// Carries out a plan in the caller's transaction: one bulk load, then a few set-based statements.
void apply_plan(Session& session, const Dialect& dialect, const Table& table, const Plan& plan);

}  // namespace varve::warehouse
