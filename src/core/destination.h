#pragma once

#include <arrow/type_fwd.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/plan.h"
#include "core/state.h"
#include "core/table.h"

namespace varve {

// What a destination allows in names.
struct NameRules {
  std::string default_schema;
  bool ignores_case = false;
  std::vector<std::string> reserved_schemas;
  std::vector<std::string> reserved_columns;
};

// A unit of work, of which nothing lasts unless `commit` is called. Changes of shape come before changes of
// rows.
//
// Where a destination cannot commit all of it at once, it commits each table together with that table's
// state, and then the pipeline's own state. A crash in between leaves tables ahead of the pipeline, and the
// loop allows for it.
class Write {
 public:
  virtual ~Write() = default;

  // Makes an empty table, under a working name, for a first load.
  virtual void begin_load(const Table& table) = 0;
  virtual void discard_load(const Table& table) = 0;
  // Gives the loaded table its name. Fails if anything else has that name.
  virtual void finish_load(const Table& table) = 0;
  virtual void widen(const Table& table, std::size_t column, const Type& wider) = 0;
  // Makes the mirror `before` the history table `after`, with each row a version that starts at
  // `after.known_from`.
  virtual void start_history(const Table& before, const Table& after) = 0;

  virtual void apply(const Table& table, const Plan& plan) = 0;
  virtual void record(const Event& event) = 0;

  // Stores `state`, whose revision the caller has raised by one, and returns once all is durable. Of the
  // tables, only those in `changed` differ from what is stored; an id that `state` no longer has is
  // forgotten. Fails if another writer has committed since.
  virtual void commit(const PipelineState& state, const std::vector<int>& changed) = 0;
};

// Adds rows to a table that is loading: all of them at `commit`, or none. Several may run at once.
class Loader {
 public:
  virtual ~Loader() = default;
  virtual void append(const std::shared_ptr<arrow::RecordBatch>& rows) = 0;  // In the table's stored columns.
  virtual void commit() = 0;
};

// A destination knows no source. While it cannot be reached, each call throws a `retry` error.
class Destination {
 public:
  virtual ~Destination() = default;

  [[nodiscard]] virtual NameRules name_rules() const = 0;

  // These change nothing, and create no destination that is not there yet.
  virtual std::vector<PipelineState> pipelines() = 0;
  virtual std::vector<TableName> existing_tables() = 0;  // Views too, whoever made them.

  virtual std::unique_ptr<Write> begin(const PipelineState& state) = 0;
  // Does now whatever upkeep the destination would otherwise do on closing. Safe to call from any thread.
  virtual void tidy() {}
  // Safe to call from any thread.
  virtual std::unique_ptr<Loader> loader(const PipelineState& state, const Table& table) = 0;
};

}  // namespace varve
