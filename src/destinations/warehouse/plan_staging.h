#pragma once

#include <arrow/type_fwd.h>

#include <memory>

#include "core/plan.h"
#include "destinations/warehouse/plan_terms.h"

// A plan's entries as tables to stage, under the names that `PlanTerms` uses.
namespace varve::warehouse {

// Every entry, with its number `n`, `adds` and `ends`; for a fill, also the lender's key `k0`..., `required`,
// and `wants3` for column 3.
std::shared_ptr<arrow::RecordBatch> all_entries(const Plan& plan);

// Just these columns, with `adds` and `ends`.
std::shared_ptr<arrow::RecordBatch> entry_columns(const Plan& plan, const Indexes& columns);

}  // namespace varve::warehouse
