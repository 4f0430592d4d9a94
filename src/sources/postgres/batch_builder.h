#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "core/changes.h"
#include "sources/postgres/lsn.h"
#include "sources/postgres/row_builder.h"
#include "sources/postgres/table_record.h"

namespace varve::postgres {

// A streaming table, and its changes that are not in a batch yet.
struct Followed {
  explicit Followed(Table stored)
      : table(std::move(stored)), record(record_of(table.source)), rows(table, record) {}

  Table table;
  TableRecord record;
  RowBuilder rows;
  TableChanges pending;
};

// Gathers changes into batches: of whole transactions, or of one part of a large one.
class BatchBuilder {
 public:
  BatchBuilder(Lsn from, std::size_t part_bytes) : position_(from), cut_at_(from), part_bytes_(part_bytes) {}

  void begin(Lsn commit_start, Instant time);
  void add(Followed& followed, Change change, std::size_t bytes);
  void commit(Lsn end);
  // A table may have been altered before the next change.
  void suspect_drift() { suspect_ = true; }
  // No transaction commits between the last one and here.
  void advance(Lsn position);

  // Makes a batch of the whole transactions so far; within a transaction it does nothing.
  void cut();
  // Likewise, but gives up the open transaction. Nothing can be added afterwards.
  void abandon();

  std::optional<Batch> take();
  [[nodiscard]] bool has_batch() const { return !ready_.empty(); }
  [[nodiscard]] bool in_transaction() const { return open_.has_value(); }
  [[nodiscard]] bool has_changes() const { return !transactions_.empty(); }
  [[nodiscard]] Lsn position() const { return position_; }

 private:
  struct Open {
    Lsn commit_start;
    Instant time;
    std::size_t bytes = 0;  // Since the last cut.
    bool listed = false;    // It is the last of `transactions_`.
  };

  // Queues the whole transactions, and returns what there is of the open one.
  Batch gather();

  Lsn position_;
  Lsn cut_at_;
  std::size_t part_bytes_;
  std::optional<Open> open_;
  std::vector<Transaction> transactions_;
  std::vector<Followed*> touched_;
  std::size_t bytes_ = 0;
  bool continues_ = false;
  bool suspect_ = false;
  std::deque<Batch> ready_;
};

}  // namespace varve::postgres
