#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>

#include "core/changes.h"
#include "core/source.h"

namespace varve {

// Reads a stream on a thread of its own, so that the source and the destination work at the same time.
// It holds about `budget` bytes, and keeps the stream alive while it waits for room.
class Intake {
 public:
  using Open = std::function<std::unique_ptr<ChangeStream>(std::stop_token)>;

  Intake(const Open& open, Position durable, std::size_t budget);
  Intake(const Intake&) = delete;
  Intake& operator=(const Intake&) = delete;
  ~Intake();

  // All that has been read, as one batch, once the budget is full, the stream has ended, or `due` has come.
  // It ends between transactions, unless a single one fills the budget. Returns nothing if there is none by
  // `deadline`. The stream's failure is thrown after the last whole transaction before it.
  std::optional<Batch> take(std::chrono::steady_clock::time_point due,
                            std::chrono::steady_clock::time_point deadline, const std::stop_token& stop);
  [[nodiscard]] bool exhausted();
  // The end of the last whole transaction that waits to be taken.
  [[nodiscard]] std::optional<Position> fetched();

  void acknowledge(Position durable);

 private:
  void read();
  [[nodiscard]] std::size_t takeable() const;

  std::stop_source stop_;
  std::unique_ptr<ChangeStream> stream_;
  const std::size_t budget_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Batch> batches_;
  std::size_t bytes_ = 0;
  std::chrono::steady_clock::time_point last_arrival_;
  Position durable_;
  bool ended_ = false;
  std::exception_ptr failure_;
  std::thread reader_;
};

}  // namespace varve
