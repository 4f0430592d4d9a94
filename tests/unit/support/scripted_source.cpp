#include "support/scripted_source.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace varve::tests {
namespace {

constexpr std::size_t bytes_per_change = 100;

std::size_t number(const Position& position) { return std::stoul(position); }

// Collects a batch's changes to one table.
struct Collector {
  Rows images;
  TableChanges changes;

  void add(const Edit& edit, std::int32_t transaction) {
    const auto image = [&](const Row& row) {
      if (row.empty()) return no_row;
      images.push_back(row);
      return static_cast<std::int32_t>(images.size()) - 1;
    };
    const Change change{edit.op, transaction, image(edit.sent_before), image(edit.after)};
    for (const int column : edit.unchanged) {
      images.back()[column] = {};
      changes.unchanged.push_back({.row = change.after, .column = column});
    }
    changes.changes.push_back(change);
  }
};

}  // namespace

// A table is two ranges: its even rows and its odd ones.
class ScriptedSource::ScriptedSnapshot final : public Snapshot {
 public:
  explicit ScriptedSnapshot(ScriptedSource& source) : source_(source), at_(source.committed_) {}

  [[nodiscard]] Position position() const override { return std::to_string(at_); }
  [[nodiscard]] Instant time() const override { return instant_at(source_.script_.steps[at_].snapshot_time); }
  std::vector<Range> split(const Table& /*table*/, int /*readers*/) override { return {{"0", 1}, {"1", 1}}; }
  std::unique_ptr<RangeReader> reader(std::stop_token /*stop*/) override {
    return std::make_unique<Reader>(*this);
  }

 private:
  class Reader final : public RangeReader {
   public:
    explicit Reader(const ScriptedSnapshot& snapshot) : source_(snapshot.source_), at_(snapshot.at_) {}

    void read(const Table& table, const Range& range, const Sink& sink) override {
      const Rows& rows = source_.script_.steps[at_].tables[source_.index_of(table)];
      for (std::size_t row = number(range.locator); row < rows.size(); row += 2) {
        source_.faults_.step(60);
        sink(to_batch(table.columns(), {rows[row]}));
      }
    }

   private:
    const ScriptedSource& source_;
    std::size_t at_;
  };

  ScriptedSource& source_;
  std::size_t at_;
};

// Cuts batches at random, between transactions and inside them.
class ScriptedSource::ScriptedStream final : public ChangeStream {
 public:
  ScriptedStream(ScriptedSource& source, const PipelineState& state, std::size_t until)
      : source_(source), dice_(source.dice_.fork()), done_(number(state.position)), until_(until) {
    for (const Table& table : state.tables) {
      if (table.state == TableState::streaming) tables_[source.index_of(table)] = table;
    }
    cut_one_in_ = dice_.pick<std::size_t>({2, 6, 30, 1000});
  }

  std::optional<Batch> next(Duration /*wait*/) override {
    if (finished() || dice_.one_in(20)) return std::nullopt;
    source_.faults_.step(40);
    Batch batch{.continues = !pending_.empty()};
    std::map<std::size_t, Collector> collectors;
    do {
      read_transaction(batch, collectors);
    } while (pending_.empty() && !finished() && !dice_.one_in(cut_one_in_));
    batch.unfinished = !pending_.empty();
    if (!batch.unfinished) batch.end = std::to_string(done_);
    for (auto& [index, collector] : collectors) {
      const Table& table = tables_.at(index);
      collector.changes.images = to_batch(table.columns(), collector.images);
      batch.tables[table.id] = std::move(collector.changes);
    }
    return batch;
  }

  [[nodiscard]] bool finished() const override { return done_ >= until_; }
  void acknowledge(const Position& durable) override {
    source_.freed_ = std::max<std::size_t>(source_.freed_, number(durable));
  }

 private:
  // All of the next transaction, or a part.
  void read_transaction(Batch& batch, std::map<std::size_t, Collector>& collectors) {
    const Step& step = source_.script_.steps[done_ + 1];
    if (pending_.empty()) {
      for (const Edit& edit : step.edits) {
        if (tables_.contains(edit.table)) pending_.push_back(&edit);
      }
    }
    if (!pending_.empty())
      batch.transactions.push_back({std::to_string(done_ + 1), instant_at(step.commit_time)});
    while (!pending_.empty()) {
      collectors[pending_.front()->table].add(*pending_.front(),
                                              static_cast<int>(batch.transactions.size()) - 1);
      pending_.erase(pending_.begin());
      batch.bytes += bytes_per_change;
      if (dice_.one_in(cut_one_in_)) break;
    }
    if (pending_.empty()) ++done_;
  }

  ScriptedSource& source_;
  Dice dice_;
  std::size_t done_;
  std::size_t until_;
  std::size_t cut_one_in_ = 1;
  std::map<std::size_t, Table> tables_;
  std::vector<const Edit*> pending_;  // The rest of a transaction that was cut.
};

void ScriptedSource::advance(std::size_t transactions) {
  committed_ = std::min(committed_ + transactions, script_.steps.size() - 1);
}

void ScriptedSource::capture(const PipelineState& state) {
  if (!snapshots_.empty() && state.position == std::to_string(snapshots_.back().position)) {
    snapshots_.back().clock_found = micros(state.clock);
  }
}

bool ScriptedSource::reached(const Position& position, const Position& goal) const {
  return number(position) >= number(goal);
}

std::int64_t ScriptedSource::bytes_between(const Position& from, const Position& to) const {
  return reached(from, to) ? 0 : static_cast<std::int64_t>((number(to) - number(from)) * bytes_per_change);
}

std::unique_ptr<Snapshot> ScriptedSource::snapshot(const PipelineState& state, SnapshotUse use) {
  if (use == SnapshotUse::starts_stream) freed_ = committed_;
  Start start{.position = committed_, .loads_rows = state.choices.load != Load::changes};
  for (const Table& table : state.tables) {
    if (table.state != TableState::loading) continue;
    start.tables.push_back(index_of(table));
    for (Start& earlier : snapshots_) std::erase(earlier.tables, index_of(table));
  }
  snapshots_.push_back(std::move(start));
  auto snapshot = std::make_unique<ScriptedSnapshot>(*this);
  advance(dice_.below(3));
  return snapshot;
}

bool ScriptedSource::verify(PipelineState& state) {
  if (std::ranges::contains(state.tables, TableState::streaming, &Table::state) &&
      number(state.position) < freed_) {
    throw Error(ErrorKind::bug, "log was freed before it was committed");
  }
  return false;
}

Head ScriptedSource::head(const PipelineState& /*state*/) {
  return {.position = std::to_string(committed_),
          .time = instant_at(script_.steps[committed_].snapshot_time)};
}

std::unique_ptr<ChangeStream> ScriptedSource::stream(const PipelineState& state,
                                                     const std::optional<Position>& until,
                                                     std::size_t /*part_bytes*/, std::stop_token /*stop*/) {
  return std::make_unique<ScriptedStream>(*this, state, until ? number(*until) : committed_);
}

void ScriptedSource::acknowledge(const PipelineState& state) {
  freed_ = std::max<std::size_t>(freed_, number(state.position));
}

std::size_t ScriptedSource::index_of(const Table& table) const {
  return std::ranges::find(script_.tables, table.source.name, &SourceTable::name) - script_.tables.begin();
}

}  // namespace varve::tests
