#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/source.h"
#include "support/dice.h"
#include "support/model.h"
#include "support/script.h"

namespace varve::tests {

// Plays a script. A position is a count of transactions, in digits that do not sort as text.
class ScriptedSource final : public Source {
 public:
  ScriptedSource(const Script& script, Dice dice, Faults& faults)
      : script_(script), dice_(dice), faults_(faults) {}

  // Commits the script's next transactions. A few more commit after each snapshot.
  void advance(std::size_t transactions);
  [[nodiscard]] std::size_t committed() const { return committed_; }
  // Every snapshot. A table belongs to the last that was taken while it was loading.
  [[nodiscard]] const std::vector<Start>& starts() const { return snapshots_; }

  [[nodiscard]] std::string database() const override { return "shop"; }
  [[nodiscard]] std::string address() const override { return "script"; }
  [[nodiscard]] std::string default_schema() const override { return "public"; }
  [[nodiscard]] bool reached(const Position& position, const Position& goal) const override;
  [[nodiscard]] std::int64_t bytes_between(const Position& from, const Position& to) const override;

  std::vector<SourceTable> list_tables(const Choices& /*choices*/) override { return script_.tables; }
  std::vector<Finding> preflight(const PipelineState& /*state*/) override { return {}; }
  void capture(const PipelineState& state) override;
  std::unique_ptr<Snapshot> snapshot(const PipelineState& state, SnapshotUse use) override;
  bool verify(PipelineState& state) override;
  Head head(const PipelineState& state) override;
  std::unique_ptr<ChangeStream> stream(const PipelineState& state, const std::optional<Position>& until,
                                       std::size_t part_bytes, std::stop_token stop) override;
  void acknowledge(const PipelineState& state) override;

  std::string describe_hold(const PipelineState& /*state*/) override { return "the script"; }
  std::vector<std::string> holders() override { return {}; }
  std::vector<std::string> release(const std::string& /*pipeline_id*/) override { return {}; }

 private:
  class ScriptedSnapshot;
  class ScriptedStream;

  [[nodiscard]] std::size_t index_of(const Table& table) const;

  const Script& script_;
  Dice dice_;
  Faults& faults_;
  std::size_t committed_ = 0;
  std::atomic<std::size_t> freed_ = 0;  // The log up to here is gone.
  std::vector<Start> snapshots_;
};

}  // namespace varve::tests
