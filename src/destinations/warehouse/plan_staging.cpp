#include "destinations/warehouse/plan_staging.h"

#include <arrow/array.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>

#include <format>
#include <ranges>

#include "core/arrow_result.h"

namespace varve::warehouse {
namespace {

class Staging {
 public:
  Staging(const Plan& plan, const Indexes& columns) : rows_(plan.rows->num_rows()) {
    add('c', *plan.rows, columns);
    add("adds", plan.adds);
    add("ends", plan.ends);
  }

  void add(std::string name, std::shared_ptr<arrow::Array> values) {
    fields_.push_back(arrow::field(std::move(name), values->type()));
    arrays_.push_back(std::move(values));
  }
  void add(char prefix, const arrow::RecordBatch& rows, const Indexes& columns) {
    for (const int column : columns) {
      fields_.push_back(rows.schema()->field(column)->WithName(std::format("{}{}", prefix, column)));
      arrays_.push_back(rows.column(column));
    }
  }

  [[nodiscard]] std::shared_ptr<arrow::RecordBatch> table() const {
    return arrow::RecordBatch::Make(arrow::schema(fields_), rows_, arrays_);
  }

 private:
  std::int64_t rows_;
  arrow::FieldVector fields_;
  arrow::ArrayVector arrays_;
};

}  // namespace

std::shared_ptr<arrow::RecordBatch> all_entries(const Plan& plan) {
  Staging staging(plan, first_indexes(plan.rows->num_columns()));
  arrow::Int32Builder numbers;
  must(numbers.AppendValues(first_indexes(plan.rows->num_rows())));
  staging.add("n", must(numbers.Finish()));
  if (plan.fill) {
    staging.add('k', *plan.fill->keys, first_indexes(plan.fill->keys->num_columns()));
    staging.add("required", plan.fill->required);
    for (const auto& [column, wanted] : std::views::zip(plan.fill->columns, plan.fill->wanted)) {
      staging.add(std::format("wants{}", column), wanted);
    }
  }
  return staging.table();
}

std::shared_ptr<arrow::RecordBatch> entry_columns(const Plan& plan, const Indexes& columns) {
  return Staging(plan, columns).table();
}

}  // namespace varve::warehouse
