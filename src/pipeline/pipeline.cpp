#include "pipeline/pipeline.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <chrono>
#include <format>
#include <future>

#include "core/failpoint.h"
#include "pipeline/first_load.h"
#include "pipeline/proposal.h"
#include "pipeline/streaming.h"

namespace varve {
namespace {

using namespace std::chrono_literals;

// The one place that decides on retries.
class Backoff {
 public:
  Backoff(const Route& route, bool endless) : route_(route), endless_(endless) {}

  // Waits before the next attempt, or throws `error` again if there should be none.
  void wait_or_rethrow(const Error& error) {
    if (error.kind() != ErrorKind::retry && error.kind() != ErrorKind::outcome_unknown) throw;
    const auto failed = std::chrono::steady_clock::now();
    if (!trouble_since_ || failed - resumed_ > 30s) {
      trouble_since_ = failed;
      pause_ = 50ms;
    }
    if (!endless_ && failed - *trouble_since_ > 10min) throw;
    pause_ = std::min<Duration>(pause_ * 2, 5s);
    route_.observer.retrying(error, pause_);
    sleep_for(pause_, route_.stop);
    resumed_ = std::chrono::steady_clock::now();
  }

 private:
  const Route& route_;
  bool endless_;
  Duration pause_{};
  std::optional<std::chrono::steady_clock::time_point> trouble_since_;
  std::chrono::steady_clock::time_point resumed_;
};

template <class Attempt>
auto with_retries(const Route& route, bool endless, Attempt attempt) {
  Backoff backoff(route, endless);
  while (true) {
    try {
      return attempt();
    } catch (const Error& error) {
      backoff.wait_or_rethrow(error);
    }
  }
}

std::optional<PipelineState> stored_pipeline(const Route& route) {
  auto pipelines = route.destination.pipelines();
  return take_pipeline(pipelines, pipeline_name(route.settings, route.source));
}

// A source that has never answered is more likely mistyped than down, so that failure is final.
Proposal first_proposal(const Route& route) {
  auto pipelines = route.destination.pipelines();
  const auto existing = route.destination.existing_tables();
  try {
    return propose(route, std::move(pipelines), existing);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::retry) throw;
    throw Error(ErrorKind::needs_user, error.what(), error.remedy());
  }
}

SyncSummary totals(const PipelineState& state) {
  SyncSummary sum;
  for (const Table& table : state.tables) {
    sum.rows_loaded += table.counts.loaded;
    sum.changes +=
        table.counts.inserts + table.counts.updates + table.counts.deletes + table.counts.truncates;
  }
  return sum;
}

// Each attempt starts from what the destination has stored, whatever the one before it got to.
class Sync {
 public:
  Sync(const Route& route, const SyncOptions& options) : route_(route), options_(options) {}

  void attempt() {
    while (true) {
      if (const auto need = std::exchange(need_, std::nullopt)) widen(*need);
      try {
        return run();
      } catch (const NeedsWidening& need) {
        need_ = need;
      }
    }
  }

  SyncSummary summary;

 private:
  void run() {
    const Proposal proposal = before_ ? propose(route_, route_.destination.pipelines(),
                                                route_.destination.existing_tables(), &chosen_)
                                      : first_proposal(route_);
    approve(proposal);
    Ledger ledger(route_.destination, proposal.state,
                  [this](const PipelineState& state) { summarise(state); });
    PipelineState& state = ledger.state;
    if (!before_) before_ = totals(state);
    for (const Table& table : state.tables) chosen_.insert(table.source.name);
    summarise(state);
    if (proposal.differs) adopt(proposal, ledger);
    failpoint("registered");

    if (state.choices.load == Load::initial) {
      if (any_table(state, TableState::loading)) return load(ledger, SnapshotUse::alone);
      return route_.observer.note(
          "every chosen table is loaded already, and an initial-only pipeline does not read changes",
          "For a newer copy, sync into another destination, or with a new --name and --schema.");
    }
    route_.source.capture(state);
    summary.hold = route_.source.describe_hold(state);
    failpoint("captured");
    if (any_table(state, TableState::loading) && !proposal.schema_change) {
      load(ledger,
           any_table(state, TableState::streaming) ? SnapshotUse::joins_stream : SnapshotUse::starts_stream);
    }
    if (options_.follow && !proposal.schema_change) return stream_changes(route_, ledger, std::nullopt);
    catch_up(ledger);
    if (proposal.schema_change) throw SchemaChange(*proposal.schema_change);
  }

  void approve(const Proposal& proposal) const {
    if (options_.follow && proposal.state.choices.load == Load::initial) {
      throw Error(ErrorKind::usage, std::format("pipeline {} is initial-only, so there is nothing to follow",
                                                proposal.state.name));
    }
    std::vector<Finding> problems;
    std::ranges::copy_if(proposal.findings, std::back_inserter(problems),
                         [](const Finding& finding) { return finding.level == Finding::Level::problem; });
    if (!problems.empty()) throw PreflightFailed(std::move(problems));

    if (!proposal.leaving.empty() && !options_.confirmed) {
      std::string names;
      for (const Table& table : proposal.state.tables) {
        if (std::ranges::contains(proposal.leaving, table.id))
          names += (names.empty() ? "" : ", ") + table.source.name.display();
      }
      throw Error(ErrorKind::usage,
                  "these tables would leave the pipeline, and their later changes be lost to it: " + names,
                  "Add --yes to go ahead; their copies stay.");
    }
    if (!proposal.reloading.empty() && !options_.confirmed) {
      throw Error(ErrorKind::needs_user,
                  "the copies of these tables are gone from the destination: " +
                      absl::StrJoin(proposal.reloading, ", "),
                  "Put them back, or add --yes to load those that are still chosen afresh.");
    }
    if (before_ || !any_table(proposal.state, TableState::loading)) return;
    for (const Finding& finding : proposal.findings) {
      if (finding.level == Finding::Level::note) route_.observer.note(finding.message, finding.remedy);
    }
  }

  void load(Ledger& ledger, SnapshotUse use) const {
    const auto snapshot = route_.source.snapshot(ledger.state, use);
    failpoint("snapshot-taken");
    if (use == SnapshotUse::joins_stream)
      stream_changes(route_, ledger, Head{snapshot->position(), snapshot->time()});
    load_tables(route_, ledger, *snapshot);
  }

  void catch_up(Ledger& ledger) const {
    route_.source.flush_log();
    stream_changes(route_, ledger, route_.source.head(ledger.state));
    auto tidying = std::async(std::launch::async, [this] { route_.destination.tidy(); });
    route_.source.acknowledge(ledger.state);
    tidying.get();
    ledger.state.log_bytes_held = route_.source.head(ledger.state).log_bytes_held;
    ledger.commit();
  }

  void widen(const NeedsWidening& need) const {
    Ledger ledger(route_.destination, stored_pipeline(route_).value());
    Table& table = table_with_id(ledger.state, need.table_id);
    ledger.widen(table, need.column_index, need.type, need.what());
    ledger.commit();
    route_.observer.note(
        std::format("table {}: column {} is now {}: {}", table.source.name.display(),
                    table.columns()[need.column_index].source_name, type_name(need.type), need.what()),
        "");
  }

  void summarise(const PipelineState& state) {
    const SyncSummary sum = totals(state);
    summary.tables = std::ranges::count_if(
        state.tables, [](const Table& table) { return table.state != TableState::removed; });
    summary.rows_loaded = sum.rows_loaded - before_->rows_loaded;
    summary.changes = sum.changes - before_->changes;
  }

  const Route& route_;
  const SyncOptions& options_;
  std::optional<SyncSummary> before_;  // Set once an attempt has passed preflight.
  std::optional<NeedsWidening> need_;
  std::set<TableName> chosen_;  // A table made since the run began cannot fail a retry's preflight.
};

}  // namespace

std::string pipeline_name(const Settings& settings, const Source& source) {
  return settings.name ? *settings.name : source.database();
}

CheckReport check_pipeline(const Route& route) {
  Proposal proposal = with_retries(route, false, [&] { return first_proposal(route); });
  if (const auto& change = proposal.schema_change)
    proposal.findings.push_back({.message = change->what(), .remedy = change->remedy()});
  for (const std::string& name : proposal.reloading) {
    proposal.findings.push_back(
        {.level = Finding::Level::note,
         .message = std::format("the copy of table {} is gone from the destination", name),
         .remedy = "sync needs --yes to go on without it."});
  }
  for (const int id : proposal.leaving) {
    proposal.findings.push_back(
        {.level = Finding::Level::note,
         .message = std::format("table {} would leave the pipeline",
                                table_with_id(proposal.state, id).source.name.display()),
         .remedy = "sync needs --yes for that."});
  }
  std::erase_if(proposal.state.tables, [](const Table& table) { return table.state == TableState::removed; });
  return {std::move(proposal.state.tables), std::move(proposal.findings)};
}

SyncSummary sync_pipeline(const Route& route, const SyncOptions& options) {
  Sync sync(route, options);
  try {
    with_retries(route, options.follow, [&] { sync.attempt(); });
  } catch (const Error& error) {
    sync.summary.stopped = error.kind() == ErrorKind::stopped;
    if (sync.summary.stopped) return sync.summary;
    if (!sync.summary.hold.empty())
      route.observer.note(sync.summary.hold, "If you give up on this pipeline, `varve drop` removes it.");
    throw;
  }
  return sync.summary;
}

std::vector<std::string> drop_pipeline(const Route& route) {
  auto stored = with_retries(route, false, [&] { return stored_pipeline(route); });
  if (!stored) {
    throw Error(
        ErrorKind::needs_user,
        std::format("the destination has no pipeline {}", pipeline_name(route.settings, route.source)),
        "`varve status` lists its pipelines; choose one with --name. `varve drop SOURCE` finds what lost "
        "ones left behind.");
  }
  auto removed = route.source.release(stored->id);
  if (removed.empty() && !stored->position.empty() && stored->source_address != route.source.address()) {
    throw Error(ErrorKind::needs_user,
                std::format("{} holds nothing of pipeline {}, whose source is {}", route.source.address(),
                            stored->name, stored->source_address),
                "Give that source. Nothing was changed.");
  }

  with_retries(route, false, [&] {
    Ledger ledger(route.destination, stored_pipeline(route).value());
    PipelineState& state = ledger.state;
    for (Table& table : state.tables) {
      if (table.state == TableState::loading) {
        ledger.write().discard_load(table);
        ledger.changed(table.id);
      } else if (table.state == TableState::streaming) {
        stop_following(state, table);
        ledger.record("removed", table, "the pipeline was dropped");
      }
    }
    std::erase_if(state.tables, [](const Table& table) { return table.state == TableState::loading; });
    state.position.clear();
    state.log_bytes_held = 0;
    ledger.commit();
  });
  return removed;
}

}  // namespace varve
