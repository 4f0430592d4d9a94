#include "pipeline/intake.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace varve {

using namespace std::chrono_literals;

Intake::Intake(const Open& open, Position durable, std::size_t budget)
    : stream_(open(stop_.get_token())),
      budget_(budget),
      durable_(std::move(durable)),
      reader_([this] { read(); }) {}

Intake::~Intake() {
  stop_.request_stop();
  reader_.join();
}

void Intake::read() {
  const auto stop = stop_.get_token();
  std::unique_lock lock(mutex_);
  try {
    while (true) {
      const bool has_room = changed_.wait_for(lock, stop, 200ms, [this] { return bytes_ < budget_; });
      const Position durable = durable_;
      const bool stopping = stop.stop_requested();
      lock.unlock();
      stream_->acknowledge(durable);
      const bool ends = stopping || stream_->finished();
      auto batch = has_room && !ends ? stream_->next(100ms) : std::nullopt;
      lock.lock();
      if (ends) break;
      if (!batch) continue;
      bytes_ += batch->bytes;
      last_arrival_ = std::chrono::steady_clock::now();
      batches_.push_back(std::move(*batch));
      changed_.notify_all();
    }
  } catch (...) {
    if (!lock.owns_lock()) lock.lock();
    failure_ = std::current_exception();
  }
  ended_ = true;
  changed_.notify_all();
}

std::size_t Intake::takeable() const {
  const auto last_whole =
      std::find_if(batches_.rbegin(), batches_.rend(), [](const Batch& batch) { return !batch.unfinished; });
  if (last_whole == batches_.rend()) return bytes_ >= budget_ && !failure_ ? batches_.size() : 0;
  return batches_.rend() - last_whole;
}

std::optional<Batch> Intake::take(std::chrono::steady_clock::time_point due,
                                  std::chrono::steady_clock::time_point deadline,
                                  const std::stop_token& stop) {
  std::vector<Batch> taken;
  {
    std::unique_lock lock(mutex_);
    while (!ended_ && bytes_ < budget_ && !stop.stop_requested()) {
      // While the source pauses, a fair part of a batch is better worked on than waited for.
      const auto start = bytes_ >= budget_ / 4 ? std::min(due, last_arrival_ + 50ms) : due;
      const auto time = std::chrono::steady_clock::now();
      if (time >= start) break;
      if (time >= deadline) return std::nullopt;
      changed_.wait_until(lock, stop, std::min(start, deadline),
                          [this, seen = bytes_] { return ended_ || bytes_ != seen; });
    }
    changed_.wait_until(lock, stop, deadline, [this] { return ended_ || takeable() > 0; });
    throw_if_stopped(stop);

    for (std::size_t left = takeable(); left > 0; --left) {
      bytes_ -= batches_.front().bytes;
      taken.push_back(std::move(batches_.front()));
      batches_.pop_front();
    }
    if (taken.empty() && failure_) std::rethrow_exception(failure_);
    changed_.notify_all();
  }
  if (taken.empty()) return std::nullopt;
  return join_batches(std::move(taken));
}

bool Intake::exhausted() {
  const std::scoped_lock lock(mutex_);
  return ended_ && batches_.empty() && !failure_;
}

std::optional<Position> Intake::fetched() {
  const std::scoped_lock lock(mutex_);
  const auto last = std::ranges::find_last(batches_, false, &Batch::unfinished);
  return last.empty() ? std::nullopt : std::optional(last.front().end);
}

void Intake::acknowledge(Position durable) {
  const std::scoped_lock lock(mutex_);
  durable_ = std::move(durable);
}

}  // namespace varve
