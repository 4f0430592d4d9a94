#pragma once

#include <string>
#include <vector>

#include "core/state.h"
#include "destinations/warehouse/dialect.h"
#include "destinations/warehouse/driver.h"

// The `_varve` schema: pipelines, their tables and their events.
namespace varve::warehouse {

inline constexpr const char* state_schema = "_varve";

std::vector<TableName> read_table_names(Reader& reader, const Dialect& dialect);

// Empty if Varve has never written here. Throws if a newer Varve has.
std::vector<PipelineState> read_pipelines(Reader& reader, const Dialect& dialect);
// The pipeline's last `limit` events, oldest first.
std::vector<Event> read_events(Reader& reader, const Dialect& dialect, const std::string& pipeline,
                               int limit);

// These run in the caller's transaction.
void create_state_tables(Session& session, const Dialect& dialect);
void write_event(Session& session, const Dialect& dialect, const std::string& pipeline, const Event& event);
void write_state(Session& session, const Dialect& dialect, const PipelineState& state,
                 const std::vector<int>& changed);

}  // namespace varve::warehouse
