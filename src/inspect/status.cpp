#include "inspect/status.h"

#include <algorithm>
#include <format>

#include "destinations/warehouse/predicates.h"
#include "destinations/warehouse/state_store.h"

namespace varve::inspect {
namespace {

constexpr int events_shown = 20;

RowCounts count_rows(View& view, const Table& table) {
  const auto& dialect = view.dialect();
  std::string is_current = "TRUE";
  if (table.mode == Mode::history) is_current = warehouse::is_current(dialect, table, "stored");
  if (table.mode == Mode::soft_delete)
    is_current = "NOT " + warehouse::column_of(dialect, "stored", is_deleted_column);
  const auto counts = warehouse::query_text(
      view.reader(), std::format("SELECT count(CASE WHEN {} THEN 1 END), count(*) FROM {} AS stored",
                                 is_current, dialect.table(table.target)));
  return {.current = std::stoll(*counts.at(0).at(0)), .stored = std::stoll(*counts.at(0).at(1))};
}

}  // namespace

std::vector<PipelineStatus> read_status(View& view) {
  const auto existing = warehouse::read_table_names(view.reader(), view.dialect());
  std::vector<PipelineStatus> statuses;
  for (const auto& pipeline : view.pipelines()) {
    auto& status = statuses.emplace_back(pipeline);
    status.events = warehouse::read_events(view.reader(), view.dialect(), pipeline.name, events_shown);
    for (const auto& table : pipeline.tables) {
      if (table.state != TableState::loading && std::ranges::contains(existing, table.target)) {
        status.rows[table.id] = count_rows(view, table);
      }
    }
  }
  return statuses;
}

}  // namespace varve::inspect
