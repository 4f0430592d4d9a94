#pragma once

#include <cstddef>

#include "core/table.h"
#include "destinations/warehouse/dialect.h"
#include "destinations/warehouse/driver.h"

// Statements that make and alter a pipeline's tables. They run in the caller's transaction.
namespace varve::warehouse {

// The working name under which a table's rows are kept until its first load has finished.
TableName loading_name(const std::string& pipeline_id, const Table& table);

void create_table(Session& session, const Dialect& dialect, const Table& table, const TableName& name);
void rename_table(Session& session, const Dialect& dialect, const TableName& from, const std::string& to);
// Does nothing for a table that has no such view.
void create_current_view(Session& session, const Dialect& dialect, const Table& table);
void widen_column(Session& session, const Dialect& dialect, const Table& table, const TableName& name,
                  std::size_t index, const Type& wider);
void add_history_columns(Session& session, const Dialect& dialect, const Table& table, const TableName& name);

}  // namespace varve::warehouse
