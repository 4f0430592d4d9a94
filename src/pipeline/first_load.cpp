#include "pipeline/first_load.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <format>
#include <mutex>
#include <thread>
#include <utility>

#include "core/failpoint.h"
#include "fold/fold.h"

namespace varve {
namespace {

using namespace std::chrono_literals;

struct TableLoad {
  Table table;  // The readers' own copy.
  std::int64_t bytes = 0;
  std::int64_t bytes_done = 0;
  std::int64_t rows = 0;
  std::size_t ranges_left = 0;
  std::atomic<std::int64_t> rows_read = 0;  // Abandoned ranges included.
  bool finished = false;
};

struct Piece {
  TableLoad* load;
  Range range;
};

// Readers take pieces from one list, and each piece commits by itself into a table with a working name.
class FirstLoad {
 public:
  FirstLoad(const Route& route, Ledger& ledger, Snapshot& snapshot)
      : route_(route),
        ledger_(ledger),
        snapshot_(snapshot),
        pipeline_{.name = ledger.state.name, .id = ledger.state.id},
        readers_(route.settings.readers.value_or(
            std::clamp<int>(static_cast<int>(std::thread::hardware_concurrency()), 2, 4))),
        time_(ledger.state.clock) {
    for (const Table& table : ledger.state.tables) {
      if (table.state != TableState::loading) continue;
      TableLoad& load = loads_.emplace_back(table);
      if (table.changes_only) continue;
      for (Range& range : snapshot.split(table, readers_)) {
        load.bytes += range.bytes;
        ++load.ranges_left;
        pieces_.push_back({&load, std::move(range)});
      }
    }
    // Small tables first: they are the ones that get truncated, and a table truncated since the snapshot
    // starts again.
    std::ranges::stable_sort(pieces_, {}, [](const Piece& piece) { return piece.load->bytes; });
  }

  void run() {
    while (true) {
      try {
        read_pieces();
        if (setback_) std::rethrow_exception(setback_);
        return;
      } catch (const NeedsWidening& need) {
        Table& table = table_with_id(ledger_.state, need.table_id);
        ledger_.widen(table, need.column_index, need.type, need.what());
        ledger_.commit();
        std::ranges::find(loads_, table.id, [](const TableLoad& load) { return load.table.id; })->table =
            table;
      }
    }
  }

 private:
  void read_pieces() {
    failure_ = nullptr;
    std::vector<std::jthread> threads;
    running_ = std::min<std::size_t>(readers_, pieces_.size());
    for (std::size_t left = running_; left > 0; --left)
      threads.emplace_back([this](const std::stop_token& stop) { work(stop); });

    for (bool done = false; !done;) {
      {
        std::unique_lock lock(mutex_);
        done = changed_.wait_for(lock, route_.stop, 250ms, [this] { return running_ == 0 || failure_; });
        if (failure_) std::rethrow_exception(failure_);
      }
      throw_if_stopped(route_.stop);
      finish_whole_tables();
    }
  }

  void work(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    std::unique_ptr<RangeReader> reader;
    while (!pieces_.empty() && !failure_ && !stop.stop_requested()) {
      const Piece piece = std::move(pieces_.front());
      pieces_.pop_front();
      lock.unlock();
      try {
        if (!reader) reader = snapshot_.reader(stop);
        const std::int64_t rows = copy(*reader, piece, stop);
        lock.lock();
        piece.load->rows += rows;
        piece.load->bytes_done += piece.range.bytes;
        --piece.load->ranges_left;
      } catch (const Error& error) {
        lock.lock();
        const bool widens = dynamic_cast<const NeedsWidening*>(&error) != nullptr;
        // Passing trouble with one table does not hold up the others.
        if (std::exchange(reader, nullptr) && error.kind() == ErrorKind::retry && !widens) {
          setback_ = std::current_exception();
          std::erase_if(pieces_, [&](const Piece& other) { return other.load == piece.load; });
        } else {
          if (!failure_) failure_ = std::current_exception();
          pieces_.push_front(piece);
        }
      } catch (...) {
        lock.lock();
        failure_ = std::current_exception();
      }
    }
    --running_;
    changed_.notify_all();
  }

  std::int64_t copy(RangeReader& reader, const Piece& piece, const std::stop_token& stop) {
    const Table& table = piece.load->table;
    std::unique_ptr<Loader> loader;
    std::int64_t count = 0;
    reader.read(table, piece.range, [&](const std::shared_ptr<arrow::RecordBatch>& rows) {
      throw_if_stopped(stop);
      if (!loader) loader = route_.destination.loader(pipeline_, table);
      loader->append(fold_loaded(table, *rows, time_, piece.load->rows_read.fetch_add(rows->num_rows()) + 1));
      count += rows->num_rows();
    });
    if (loader) loader->commit();
    failpoint("range-loaded");
    return count;
  }

  void finish_whole_tables() {
    std::vector<TableLoad*> whole;
    {
      const std::scoped_lock lock(mutex_);
      for (TableLoad& load : loads_) {
        if (load.finished) continue;
        if (load.ranges_left == 0) {
          whole.push_back(&load);
        } else if (load.rows_read > 0) {
          route_.observer.loading({load.table.source.name.display(), load.rows_read,
                                   static_cast<double>(load.bytes_done) /
                                       static_cast<double>(std::max<std::int64_t>(load.bytes, 1))});
        }
      }
    }
    if (whole.empty()) return;

    // A table that was altered while it was read starts again.
    if (route_.source.verify(ledger_.state)) ledger_.changed_all();
    for (TableLoad* load : whole) finish(*load);
    ledger_.commit();
    for (const TableLoad* load : whole) {
      if (!load->table.changes_only)
        route_.observer.loading({load->table.source.name.display(), load->rows, 1, true});
    }
  }

  void finish(TableLoad& load) {
    const Load kind = ledger_.state.choices.load;
    Table& table = table_with_id(ledger_.state, load.table.id);
    table.state = kind == Load::initial ? TableState::loaded : TableState::streaming;
    table.position = snapshot_.position();
    table.known_from = time_;
    if (kind == Load::initial) table.known_until = time_;
    table.last_seq = load.rows_read;
    table.counts.loaded = load.rows;
    ledger_.write().finish_load(table);
    ledger_.record("load", table,
                   table.changes_only ? std::format("changes only, from {}", format_instant(time_))
                                      : std::format("{} {}, as of {}", load.rows,
                                                    load.rows == 1 ? "row" : "rows", format_instant(time_)));
    load.finished = true;
  }

  const Route& route_;
  Ledger& ledger_;
  Snapshot& snapshot_;
  const PipelineState pipeline_;
  const int readers_;
  const Instant time_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<TableLoad> loads_;
  std::deque<Piece> pieces_;
  std::size_t running_ = 0;
  std::exception_ptr failure_;
  std::exception_ptr setback_;  // Thrown once the other tables are loaded.
};

}  // namespace

void load_tables(const Route& route, Ledger& ledger, Snapshot& snapshot) {
  // The load is an event in the log: it takes the next time on the clock, and later changes come after it.
  PipelineState& state = ledger.state;
  state.position = snapshot.position();
  state.clock = std::max(snapshot.time(), state.clock + 1us);
  state.synced_to = state.clock;
  ledger.commit();
  FirstLoad(route, ledger, snapshot).run();
}

}  // namespace varve
