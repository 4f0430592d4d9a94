#include "pipeline/ledger.h"

#include <algorithm>
#include <format>

#include "core/failpoint.h"

namespace varve {

Write& Ledger::write() {
  if (!write_) write_ = destination_.begin(state);
  return *write_;
}

void Ledger::changed(int table_id) {
  if (!std::ranges::contains(changed_, table_id)) changed_.push_back(table_id);
}

void Ledger::changed_all() {
  for (const Table& table : state.tables) changed(table.id);
}

void Ledger::record(std::string kind, const Table& table, std::string detail) {
  write().record({now(), std::move(kind), table.source.name.display(), std::move(detail)});
  changed(table.id);
}

void Ledger::widen(Table& table, std::size_t column, const Type& wider, const std::string& reason) {
  write().widen(table, column, wider);
  Column& widened = table.source.columns.at(column);
  record("widen", table,
         std::format("column {} went from {} to {}: {}", widened.source_name, type_name(widened.type),
                     type_name(wider), reason));
  widened.type = wider;
}

std::move_only_function<void()> Ledger::prepare_commit() {
  write();
  ++state.revision;
  return [this, work = std::move(write_), stored = state, changed = std::exchange(changed_, {})] mutable {
    failpoint("before-commit");
    std::exchange(work, nullptr)->commit(stored, changed);
    failpoint("after-commit");
    if (committed_) committed_(stored);
  };
}

}  // namespace varve
