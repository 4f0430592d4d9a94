#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/destination.h"
#include "core/state.h"

namespace varve {

// A pipeline's state in memory, and the one way to commit it. After an exception, what is here may be ahead
// of what is stored: drop the ledger and read the state again.
class Ledger {
 public:
  using Committed = std::function<void(const PipelineState&)>;

  Ledger(Destination& destination, PipelineState stored, Committed committed = {})
      : state(std::move(stored)), destination_(destination), committed_(std::move(committed)) {}

  // The open unit of work; begins one if there is none.
  Write& write();
  // Notes that the table's state has to be stored.
  void changed(int table_id);
  void changed_all();
  void record(std::string kind, const Table& table, std::string detail);
  void widen(Table& table, std::size_t column, const Type& wider, const std::string& reason);
  void commit() { prepare_commit()(); }
  // The commit as a task for any thread. It must have run before the next unit of work begins.
  std::move_only_function<void()> prepare_commit();

  PipelineState state;

 private:
  Destination& destination_;
  Committed committed_;
  std::unique_ptr<Write> write_;
  std::vector<int> changed_;
};

}  // namespace varve
