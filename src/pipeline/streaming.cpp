#include "pipeline/streaming.h"

#include <arrow/util/byte_size.h>

#include <algorithm>
#include <chrono>
#include <future>

#include "core/failpoint.h"
#include "fold/fold.h"
#include "pipeline/intake.h"

namespace varve {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::int64_t much_log = 16 << 20;
constexpr std::size_t part_bytes = 2 << 20;
constexpr auto check_interval = 3s;
// A commit costs about the same however little it holds, so a pipeline that is behind waits for full batches.
constexpr auto pause_when_current = 100ms;
constexpr auto pause_when_behind = 10s;

class Streaming {
 public:
  Streaming(const Route& route, Ledger& ledger, const std::optional<Head>& until)
      : route_(route),
        source_(route.source),
        ledger_(ledger),
        state_(ledger.state),
        until_(until),
        head_(until ? *until : source_.head(state_)),
        read_to_(state_.position),
        intact_at_(state_.synced_to.value_or(state_.clock)),
        intake_(
            [&](std::stop_token stop) {
              return source_.stream(state_, until.transform([](const Head& head) { return head.position; }),
                                    std::min(part_bytes, route.settings.batch_size), std::move(stop));
            },
            state_.position, route.settings.batch_size) {}

  void run() {
    check_source();
    report();
    while (!intake_.exhausted()) {
      if (auto batch = intake_.take(next_batch_due(), Clock::now() + 250ms, route_.stop)) apply(*batch);
      throw_if_stopped(route_.stop);
      if (!is_committing()) await_commit();  // Its failure is heard here.
      if (in_transaction_) continue;
      if (Clock::now() >= next_check_) check_source();
      if (source_.reached(read_to_, head_.position)) {
        if (change_ahead_) break;
        advance_synced_to(head_.time);
      }
      if (worth_storing_position()) commit();
      report();
    }
    if (!change_ahead_) advance_synced_to(head_.time);
    commit();
    await_commit();
    if (change_ahead_) throw SchemaChange(*change_ahead_);
    report();
  }

 private:
  [[nodiscard]] Clock::time_point next_batch_due() {
    const Position fetched = intake_.fetched().value_or(read_to_);
    const bool behind = until_ || source_.bytes_between(fetched, head_.position) > much_log;
    return last_batch_ +
           std::max<Duration>(route_.settings.interval, behind ? pause_when_behind : pause_when_current);
  }

  void apply(Batch& batch) {
    last_batch_ = Clock::now();
    if (!batch.unfinished) read_to_ = batch.end;
    if (batch.transactions.empty() && !in_transaction_) return;
    if (batch.may_have_drifted) verify();

    for (Transaction& transaction : batch.transactions) {
      const bool timed_already = batch.continues && &transaction == batch.transactions.data();
      if (!timed_already) state_.clock = std::max(transaction.time, state_.clock + 1us);
      transaction.time = state_.clock;
    }
    for (auto& [id, changes] : batch.tables) {
      Table& table = table_with_id(state_, id);
      skip_applied(table, batch, changes);
      if (changes.changes.empty()) continue;
      fold(table, batch, changes, [&](const Plan& plan) {
        waiting_.emplace_back(&table, plan);
        waiting_bytes_ += plan.rows ? arrow::util::TotalBufferSize(*plan.rows) : 0;
        if (!is_committing() || std::cmp_greater(waiting_bytes_, route_.settings.batch_size)) write_plans();
      });
      if (table.known_until)
        table.known_until =
            std::max(*table.known_until, batch.transactions[changes.changes.back().transaction].time);
      ledger_.changed(id);
      touched_.push_back(id);
      changes_ += std::ssize(changes.changes);
    }
    batch.tables.clear();
    write_plans();
    in_transaction_ = batch.unfinished;
    if (in_transaction_) return;
    advance_synced_to(state_.clock);
    commit();
  }

  void write_plans() {
    await_commit();
    for (const auto& [table, plan] : std::exchange(waiting_, {})) {
      throw_if_stopped(route_.stop);
      ledger_.write().apply(*table, plan);
    }
    waiting_bytes_ = 0;
  }

  // A table is ahead of its pipeline after a crash between two tables' commits.
  void skip_applied(const Table& table, const Batch& batch, TableChanges& changes) const {
    const auto first_new = std::ranges::partition_point(changes.changes, [&](const Change& change) {
      return source_.reached(table.position, batch.transactions[change.transaction].position);
    });
    changes.changes.erase(changes.changes.begin(), first_new);
  }

  // The destination spends much of its time committing, so the next batch is folded meanwhile.
  void commit() {
    await_commit();
    state_.position = read_to_;
    for (const int id : std::exchange(touched_, {})) table_with_id(state_, id).position = read_to_;
    committing_ =
        std::async(std::launch::async, [this, task = ledger_.prepare_commit(), position = read_to_] mutable {
          task();
          intake_.acknowledge(position);
          failpoint("acknowledged");
        });
    last_commit_ = Clock::now();
  }

  [[nodiscard]] bool is_committing() const {
    return committing_.valid() && committing_.wait_for(0s) != std::future_status::ready;
  }
  void await_commit() {
    if (committing_.valid()) committing_.get();
  }

  // With nothing to apply, the position still has to move for the source to free its log; but rarely, so that
  // an idle pipeline leaves the destination alone.
  [[nodiscard]] bool worth_storing_position() const {
    const auto ahead = source_.bytes_between(state_.position, read_to_);
    const auto waited = Clock::now() - last_commit_;
    return ahead >= much_log || (ahead > 0 && waited >= (state_.log_bytes_held >= much_log ? 10s : 5min));
  }

  // Returns whether there is anything to store.
  bool verify() {
    bool changed = false;
    std::vector<int> altered;
    try {
      changed = source_.verify(state_);
    } catch (const SchemaChange& change) {
      if (!change_ahead_ && !until_) head_ = source_.head(state_);
      change_ahead_ = change;
      altered = change.table_ids;
    }
    // The log does not say when a table was altered, so its copy is known to be true only as far as it was
    // last seen intact.
    for (Table& table : state_.tables) {
      const bool is_altered = std::ranges::contains(altered, table.id);
      if (table.state != TableState::streaming || is_altered == table.known_until.has_value()) continue;
      table.known_until =
          is_altered ? std::optional(std::max(intact_at_, table.known_from.value())) : std::nullopt;
      changed = true;
    }
    if (!change_ahead_) intact_at_ = state_.synced_to.value_or(state_.clock);
    if (changed) ledger_.changed_all();
    return changed;
  }

  void check_source() {
    if (verify()) commit();
    const Head head = source_.head(state_);
    state_.log_bytes_held = head.log_bytes_held;
    if (!until_ && !change_ahead_) head_ = head;
    next_check_ = Clock::now() + check_interval;
  }

  void advance_synced_to(Instant time) { state_.synced_to = std::max(time, state_.synced_to.value_or(time)); }

  void report() const {
    const auto behind = source_.bytes_between(read_to_, head_.position);
    route_.observer.streaming(
        {.changes = changes_,
         .bytes_behind = behind,
         .log_bytes_held = state_.log_bytes_held,
         .synced_to = state_.synced_to,
         .lag = behind > 0 ? std::max(head_.time - state_.synced_to.value_or(state_.clock), 0us) : 0us});
  }

  const Route& route_;
  Source& source_;
  Ledger& ledger_;
  PipelineState& state_;
  const std::optional<Head> until_;
  Head head_;
  Position read_to_;  // All up to here is applied, though the position may not be stored yet.
  Instant intact_at_;
  Intake intake_;
  std::future<void> committing_;

  std::optional<SchemaChange> change_ahead_;  // Ends the run once all before it is applied.
  bool in_transaction_ = false;               // Part of one is written and not committed.
  std::vector<int> touched_;
  std::vector<std::pair<const Table*, Plan>> waiting_;  // For the last batch's commit to end.
  std::int64_t waiting_bytes_ = 0;
  std::int64_t changes_ = 0;
  Clock::time_point last_batch_ = Clock::now();
  Clock::time_point last_commit_ = Clock::now();
  Clock::time_point next_check_;
};

}  // namespace

void stream_changes(const Route& route, Ledger& ledger, const std::optional<Head>& until) {
  Streaming(route, ledger, until).run();
}

}  // namespace varve
