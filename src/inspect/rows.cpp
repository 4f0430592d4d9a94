#include "inspect/rows.h"

#include <absl/strings/str_join.h>
#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>

#include <format>

#include "core/arrow_result.h"
#include "inspect/json_sql.h"

namespace varve::inspect {
namespace {

Error explained(const Error& error) {
  std::string message = error.what();
  if (message.contains("Expected a single SELECT statement")) {
    return {ErrorKind::needs_user, "the query must be one statement that only reads",
            "Use SELECT, SHOW, DESCRIBE or SUMMARIZE. For anything else, open the file with DuckDB itself."};
  }
  // While DuckDB streams, one of its threads can report being interrupted before another's error is seen.
  if (message.contains("INTERRUPT Error")) {
    return {ErrorKind::needs_user, "the query failed part-way, so its result is incomplete",
            "To see the cause, add ORDER BY ALL: every row is then computed before any is printed."};
  }
  // What follows would point into the SQL around the user's own.
  return {error.kind(), message.substr(0, message.find("\n\nLINE ")), error.remedy()};
}

}  // namespace

Rows::Rows(View& view, const std::string& statement, Notation notation) {
  // `query` takes nothing but a SELECT. DuckDB then writes each value, whatever its type.
  const auto result = std::format("query({})", view.dialect().literal(statement));
  try {
    std::vector<std::string> cells;
    for (const auto& column : warehouse::query_text(
             view.reader(), std::format("SELECT column_name, column_type FROM (DESCRIBE FROM {})", result))) {
      columns_.push_back({.name = *column[0], .is_number = is_number_type(*column[1])});
      const auto value = "result." + view.dialect().identifier(*column[0]);
      cells.push_back(std::format("CAST({} AS VARCHAR)",
                                  notation == Notation::json ? as_json(value, *column[1]) : value));
    }
    batches_ =
        view.reader().query(std::format("SELECT {} FROM {} AS result", absl::StrJoin(cells, ", "), result));
  } catch (const Error& error) {
    throw explained(error);
  }
}

std::vector<warehouse::TextRow> Rows::next() {
  std::shared_ptr<arrow::RecordBatch> batch;
  try {
    do {
      batch = must(batches_->Next());
    } while (batch && batch->num_rows() == 0);
  } catch (const Error& error) {
    throw explained(error);
  }
  if (!batch) return {};
  std::vector<warehouse::TextRow> rows(static_cast<std::size_t>(batch->num_rows()));
  for (const auto& column : batch->columns()) {
    auto row = rows.begin();
    for (const auto cell : dynamic_cast<const arrow::StringArray&>(*column)) (row++)->emplace_back(cell);
  }
  return rows;
}

}  // namespace varve::inspect
