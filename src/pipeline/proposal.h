#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <vector>

#include "core/source.h"
#include "core/state.h"
#include "pipeline/ledger.h"
#include "pipeline/pipeline.h"

namespace varve {

// What this run's settings would make of the stored pipeline.
struct Proposal {
  struct ToText {
    int table_id;
    std::size_t column;
  };

  PipelineState state;
  std::vector<Table> forgotten;  // Unfinished loads, and tables whose copy the user has taken away.
  std::vector<Table> mirrors;    // As they were, for those that turn to history.
  std::vector<ToText> to_text;
  std::vector<int> leaving;
  std::vector<std::string> reloading;  // Streaming tables whose copy is gone.
  std::optional<SchemaChange> schema_change;
  bool differs = false;  // From what is stored.
  std::vector<Finding> findings;
};

std::optional<PipelineState> take_pipeline(std::vector<PipelineState>& pipelines, const std::string& name);

// Changes nothing. `pipelines` and `existing` are what the destination holds. If `only` is given, no other
// table is added.
Proposal propose(const Route& route, std::vector<PipelineState> pipelines,
                 const std::vector<TableName>& existing, const std::set<TableName>* only = nullptr);

// Makes it so in the destination. The ledger starts with the proposal's state.
void adopt(const Proposal& proposal, Ledger& ledger);

// Ends a table's following of the source, as of the pipeline's position.
void stop_following(const PipelineState& state, Table& table);

}  // namespace varve
