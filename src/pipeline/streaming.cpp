#include "pipeline/streaming.h"

#include <algorithm>
#include <chrono>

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
        intake_(
            [&](std::stop_token stop) {
              return source_.stream(state_, until.transform([](const Head& head) { return head.position; }),
                                    std::min(part_bytes, route.settings.batch_size), std::move(stop));
            },
            state_.position, route.settings.batch_size) {}

  void run() {
    while (!intake_.exhausted()) {
      if (auto batch =
              intake_.take(next_batch_due(), in_transaction_ ? Clock::now() + 1s : next_check_, route_.stop))
        apply(*batch);
      throw_if_stopped(route_.stop);
      if (in_transaction_) continue;
      if (Clock::now() >= next_check_) check_source();
      if (source_.reached(read_to_, head_.position)) advance_synced_to(head_.time);
      if (worth_storing_position()) commit();
      report();
    }
    advance_synced_to(head_.time);
    commit();
    report();
  }

 private:
  [[nodiscard]] Clock::time_point next_batch_due() const {
    if (until_ || source_.bytes_between(read_to_, head_.position) > much_log)
      return last_batch_ + pause_when_behind;
    return last_batch_ + std::max<Duration>(route_.settings.interval, pause_when_current);
  }

  void apply(Batch& batch) {
    last_batch_ = Clock::now();
    if (!batch.unfinished) read_to_ = batch.end;
    if (batch.transactions.empty() && !in_transaction_) return;
    if (batch.may_have_drifted && source_.verify(state_)) ledger_.changed_all();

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
        throw_if_stopped(route_.stop);
        ledger_.write().apply(table, plan);
      });
      ledger_.changed(id);
      touched_.push_back(id);
      changes_ += std::ssize(changes.changes);
    }
    in_transaction_ = batch.unfinished;
    if (in_transaction_) return;
    advance_synced_to(state_.clock);
    commit();
  }

  // A table is ahead of its pipeline after a crash between two tables' commits.
  void skip_applied(const Table& table, const Batch& batch, TableChanges& changes) const {
    const auto first_new = std::ranges::partition_point(changes.changes, [&](const Change& change) {
      return source_.reached(table.position, batch.transactions[change.transaction].position);
    });
    changes.changes.erase(changes.changes.begin(), first_new);
  }

  void commit() {
    state_.position = read_to_;
    for (const int id : std::exchange(touched_, {})) table_with_id(state_, id).position = read_to_;
    ledger_.commit();
    intake_.acknowledge(state_.position);
    last_commit_ = Clock::now();
    failpoint("acknowledged");
  }

  // With nothing to apply, the position still has to move for the source to free its log; but rarely, so that
  // an idle pipeline leaves the destination alone.
  [[nodiscard]] bool worth_storing_position() const {
    const auto ahead = source_.bytes_between(state_.position, read_to_);
    const auto waited = Clock::now() - last_commit_;
    return ahead >= much_log || (ahead > 0 && waited >= (state_.log_bytes_held >= much_log ? 10s : 5min));
  }

  void check_source() {
    if (source_.verify(state_)) {
      ledger_.changed_all();
      commit();
    }
    const Head head = source_.head(state_);
    state_.log_bytes_held = head.log_bytes_held;
    if (!until_) head_ = head;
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
  Intake intake_;

  bool in_transaction_ = false;  // Part of one is written and not committed.
  std::vector<int> touched_;
  std::int64_t changes_ = 0;
  Clock::time_point last_batch_ = Clock::now();
  Clock::time_point last_commit_ = Clock::now();
  Clock::time_point next_check_ = Clock::now() + check_interval;
};

}  // namespace

void stream_changes(const Route& route, Ledger& ledger, const std::optional<Head>& until) {
  Streaming(route, ledger, until).run();
}

}  // namespace varve
