#pragma once

#include <arrow/type_fwd.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "core/changes.h"
#include "core/error.h"
#include "core/state.h"
#include "core/table.h"

namespace varve {

// One result of preflight.
struct Finding {
  enum class Level : std::uint8_t {
    problem,
    note,    // Said by `check`, and by a `sync` that loads tables.
    advice,  // Said only by `check`.
  };
  Level level = Level::problem;
  std::string message;
  std::string remedy;  // With the statement that fixes it, where there is one.
};

// Thrown by a reader that met a value which needs a wider column. The caller widens it and reads again.
class NeedsWidening : public Error {
 public:
  NeedsWidening(const std::string& reason, int table, std::size_t column, Type wider)
      : Error(ErrorKind::retry, reason), table_id(table), column_index(column), type(wider) {}

  int table_id;
  std::size_t column_index;
  Type type;
};

// Thrown by `Source::verify` for a change that the stream will also stop at, so the changes before it can be
// applied.
class SchemaChange : public Error {
 public:
  explicit SchemaChange(const Error& error) : Error(error) {}

  std::vector<int> table_ids;  // Of every table that has one.
};

// A piece of a table that can be read by itself.
struct Range {
  std::string locator;     // Private to the source.
  std::int64_t bytes = 0;  // An estimate, for progress.
};

// One thread's way into a snapshot.
class RangeReader {
 public:
  using Sink = std::function<void(const std::shared_ptr<arrow::RecordBatch>&)>;

  virtual ~RangeReader() = default;
  // Hands over the range's rows in pieces of bounded size. After an exception the reader is spent.
  virtual void read(const Table& table, const Range& range, const Sink& sink) = 0;
};

// The source as it stood at one position. It lasts as long as this object.
class Snapshot {
 public:
  virtual ~Snapshot() = default;
  [[nodiscard]] virtual Position position() const = 0;  // Empty for `SnapshotUse::alone`.
  [[nodiscard]] virtual Instant time() const = 0;       // On the source's clock; no row in it is newer.
  virtual std::vector<Range> split(const Table& table, int readers) = 0;
  // Safe to call from any thread.
  virtual std::unique_ptr<RangeReader> reader(std::stop_token stop) = 0;
};

enum class SnapshotUse : std::uint8_t {
  alone,          // No stream follows, and nothing is left on the source.
  starts_stream,  // The source keeps its log from the snapshot's position on, in place of any earlier hold.
  joins_stream,   // The pipeline holds the log already.
};

// The log, in order. One thread uses it.
class ChangeStream {
 public:
  virtual ~ChangeStream() = default;
  // The next stretch, or nothing if `wait` passed without news. A fault in a transaction is thrown only after
  // all whole transactions before it have been returned.
  virtual std::optional<Batch> next(Duration wait) = 0;
  // Whether all up to the requested end has been returned.
  [[nodiscard]] virtual bool finished() const = 0;
  // Lets the source free its log up to `durable`, which the destination must have committed. It also shows
  // the source that the stream is alive, so call it often while not calling `next`.
  virtual void acknowledge(const Position& durable) = 0;
};

// Where the source stands now.
struct Head {
  Position position;
  Instant time;
  std::int64_t log_bytes_held = 0;  // For this pipeline.
};

// A source knows no mode and no destination. It connects when first needed, and again after a failure.
// One thread uses it; streams and range readers have connections of their own.
class Source {
 public:
  virtual ~Source() = default;

  // These need no connection.
  [[nodiscard]] virtual std::string database() const = 0;
  [[nodiscard]] virtual std::string address() const = 0;  // Without secrets.
  [[nodiscard]] virtual std::string default_schema() const = 0;
  [[nodiscard]] virtual bool reached(const Position& position, const Position& goal) const = 0;
  // 0 if `to` is not after `from`.
  [[nodiscard]] virtual std::int64_t bytes_between(const Position& from, const Position& to) const = 0;

  // The tables on offer. Changes nothing.
  virtual std::vector<SourceTable> list_tables(const Choices& choices) = 0;
  // Everything that stands in the way of running `state`, and what its user should know. Changes nothing.
  virtual std::vector<Finding> preflight(const PipelineState& state) = 0;
  // Makes the source log the changes of just the tables that are loading or streaming. Safe to repeat.
  virtual void capture(const PipelineState& state) = 0;
  virtual std::unique_ptr<Snapshot> snapshot(const PipelineState& state, SnapshotUse use) = 0;

  // Throws unless the log still leads on from `state.position` and the tables still have their stored shape;
  // for a table that is only loading, the error is a `retry`. Updates the source's private state in `state`,
  // and returns whether that changed.
  virtual bool verify(PipelineState& state) = 0;
  // For sources that write their log lazily: makes the next `head` include every commit that has returned.
  virtual void flush_log() {}
  virtual Head head(const PipelineState& state) = 0;
  // Changes to the streaming tables from `state.position` on; up to exactly `until`, if given.
  // A transaction is cut into parts once it passes `part_bytes`, and batches are about that large at most.
  virtual std::unique_ptr<ChangeStream> stream(const PipelineState& state,
                                               const std::optional<Position>& until, std::size_t part_bytes,
                                               std::stop_token stop) = 0;
  // Frees the log up to `state.position`, which must be committed. For use while no stream is open.
  virtual void acknowledge(const PipelineState& state) = 0;

  // What the pipeline leaves on the source between runs, and how to bound the cost of that.
  virtual std::string describe_hold(const PipelineState& state) = 0;
  // The ids of all pipelines that keep something on the source.
  virtual std::vector<std::string> holders() = 0;
  // Removes what one pipeline keeps there, and names each thing removed.
  virtual std::vector<std::string> release(const std::string& pipeline_id) = 0;
};

}  // namespace varve
