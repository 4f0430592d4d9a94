#include "support/memory_destination.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "support/plan_executor.h"

namespace varve::tests {

class MemoryDestination::MemoryWrite final : public Write {
 public:
  explicit MemoryWrite(MemoryDestination& destination) : to_(destination) {}

  void begin_load(const Table& table) override { written_[table.id] = {}; }
  void discard_load(const Table& table) override { written_[table.id] = {}; }
  void finish_load(const Table& table) override {
    if (std::ranges::contains(to_.existing_tables(), table.target)) {
      throw Error(ErrorKind::needs_user, table.target.display() + " exists");
    }
    contents(table).name = table.target;
  }
  void widen(const Table& /*table*/, std::size_t /*column*/, const Type& /*wider*/) override {
    ADD_FAILURE() << "no scripted value needs a wider column";
  }
  void start_history(const Table& /*before*/, const Table& /*after*/) override {
    ADD_FAILURE() << "no scripted table changes its mode";
  }
  void apply(const Table& table, const Plan& plan) override {
    to_.faults_.step(40);
    execute(table, plan, contents(table).rows);
  }
  void record(const Event& /*event*/) override {}

  void commit(const PipelineState& state, const std::vector<int>& changed) override {
    const std::scoped_lock lock(to_.mutex_);
    if (state.revision != (to_.pipeline_ ? to_.pipeline_->revision : 0) + 1) {
      throw Error(ErrorKind::needs_user, "another writer has committed");
    }
    const auto may_fail = [&] { to_.faults_.step(10, ErrorKind::outcome_unknown); };
    may_fail();
    for (const Table& table : state.tables) {
      if (!std::ranges::contains(changed, table.id)) {
        expect_unchanged(table);
        continue;
      }
      to_.states_[table.id] = table;
      if (written_.contains(table.id)) to_.contents_[table.id] = std::move(written_[table.id]);
      if (to_.commits_ == Commits::table_by_table) may_fail();
    }
    std::erase_if(to_.states_, [&](const auto& stored) {
      return !std::ranges::contains(state.tables, stored.first, &Table::id);
    });
    to_.pipeline_ = state;
    may_fail();
  }

 private:
  Contents& contents(const Table& table) {
    const std::scoped_lock lock(to_.mutex_);
    if (!written_.contains(table.id)) written_[table.id] = to_.contents_.at(table.id);
    return written_[table.id];
  }

  void expect_unchanged(const Table& table) const {
    const auto progress = [](const Table& t) {
      return std::tie(t.state, t.position, t.known_from, t.last_seq);
    };
    EXPECT_TRUE(!written_.contains(table.id) && progress(to_.states_.at(table.id)) == progress(table))
        << table.target.display() << " has changed, but the commit does not list it";
  }

  MemoryDestination& to_;
  std::map<int, Contents> written_;
};

class MemoryDestination::MemoryLoader final : public Loader {
 public:
  MemoryLoader(MemoryDestination& destination, int table) : to_(destination), table_(table) {}

  void append(const std::shared_ptr<arrow::RecordBatch>& rows) override {
    std::ranges::move(to_rows(*rows), std::back_inserter(rows_));
  }
  void commit() override {
    const std::scoped_lock lock(to_.mutex_);
    to_.faults_.step(30, ErrorKind::outcome_unknown);
    Contents& contents = to_.contents_.at(table_);
    EXPECT_FALSE(contents.name) << "rows were loaded into a table that users can see";
    std::ranges::move(std::exchange(rows_, {}), std::back_inserter(contents.rows));
    to_.faults_.step(30, ErrorKind::outcome_unknown);
  }

 private:
  MemoryDestination& to_;
  int table_;
  Rows rows_;
};

std::vector<PipelineState> MemoryDestination::pipelines() {
  const std::scoped_lock lock(mutex_);
  if (!pipeline_) return {};
  PipelineState state = *pipeline_;
  state.tables = states_ | std::views::values | std::ranges::to<std::vector>();
  return {state};
}

std::vector<TableName> MemoryDestination::existing_tables() {
  const std::scoped_lock lock(mutex_);
  std::vector<TableName> names;
  for (const Contents& contents : contents_ | std::views::values) {
    if (contents.name) names.push_back(*contents.name);
  }
  return names;
}

std::unique_ptr<Write> MemoryDestination::begin(const PipelineState& /*state*/) {
  return std::make_unique<MemoryWrite>(*this);
}

std::unique_ptr<Loader> MemoryDestination::loader(const PipelineState& /*state*/, const Table& table) {
  return std::make_unique<MemoryLoader>(*this, table.id);
}

Rows MemoryDestination::rows(const Table& table) {
  const std::scoped_lock lock(mutex_);
  const Contents& contents = contents_.at(table.id);
  EXPECT_TRUE(contents.name == table.target) << table.target.display() << " is out of users' sight";
  return contents.rows;
}

}  // namespace varve::tests
