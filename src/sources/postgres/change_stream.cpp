#include "sources/postgres/change_stream.h"

#include <algorithm>
#include <exception>

#include "sources/postgres/slot.h"
#include "sources/postgres/walsender.h"
#include "sources/postgres/windows.h"

namespace varve::postgres {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr Lsn far_behind = 16 << 20;
constexpr auto gather_time = 20ms;

// Reads in windows while far behind, and streams once near the head.
class LogStream final : public ChangeStream {
 public:
  LogStream(const Address& address, const PipelineState& state, Lsn until, std::size_t part_bytes,
            const std::stop_token& stop)
      : until_(until),
        batches_(parse_lsn(state.position), part_bytes),
        decoder_(
            state, until, batches_,
            [this](ObjectId oid, std::uint32_t transaction_id) { return find_root(oid, transaction_id); }),
        access_{address, state.id, publication_name(state), decoder_.wants_binary(), stop} {}

  std::optional<Batch> next(Duration wait) override {
    if (!batches_.has_batch() && !failure_) {
      try {
        read_for(wait);
      } catch (const Error&) {
        failure_ = std::current_exception();
        walsender_.reset();
        windows_.reset();
        batches_.abandon();
      }
    }
    if (!batches_.has_batch() && failure_) std::rethrow_exception(failure_);
    return batches_.take();
  }

  [[nodiscard]] bool finished() const override { return at_end() && !batches_.has_batch() && !failure_; }

  void acknowledge(const Position& durable) override {
    durable_ = parse_lsn(durable);
    if (walsender_) walsender_->acknowledge(durable_);
  }

 private:
  [[nodiscard]] bool at_end() const {
    return batches_.position() >= until_ && !(windows_ && windows_->reading());
  }

  Connection& control() {
    if (!control_) control_.emplace(access_.address, Connection::Kind::sql, access_.stop);
    return *control_;
  }

  std::optional<ObjectId> find_root(ObjectId oid, std::uint32_t transaction_id) {
    // A commit is in the log before others can see it, and this one may have made the table.
    while (!control()
                .query("SELECT FROM pg_locks WHERE transactionid = $1 AND mode = 'ExclusiveLock' AND granted",
                       {std::to_string(transaction_id)})
                .empty()) {
      sleep_for(5ms, access_.stop);
    }
    const auto found = control().query(
        "SELECT coalesce(pg_partition_root(oid)::oid, oid) AS root FROM pg_class WHERE oid = $1",
        {std::to_string(oid)});
    return found.empty() ? std::nullopt : std::optional(found.front().oid("root"));
  }

  void read_for(Duration wait) {
    const auto started = Clock::now();
    try {
      if (!at_end()) choose_reader();
      if (walsender_) read_from(*walsender_, started, wait);
      if (windows_) read_from(*windows_, started, wait);
    } catch (const ServerError& error) {
      // No free slot, no right to the functions, or a limit on temporary files: all come before a window's
      // first row.
      if (walsender_ || !windows_allowed_ || error.kind() == ErrorKind::retry || batches_.in_transaction())
        throw;
      windows_allowed_ = false;
      windows_.reset();
    }
    batches_.cut();
  }

  template <class Reader>
  void read_from(Reader& reader, Clock::time_point started, Duration wait) {
    for (int messages = 1; !batches_.has_batch() && !at_end() && reader.reading(); ++messages) {
      const bool got = reader.read(decoder_, batches_);
      if (got && messages % 1024 != 0) continue;
      const auto spent = Clock::now() - started;
      if (spent >= wait ||
          (!got && spent >= gather_time && batches_.has_changes() && !batches_.in_transaction()))
        break;
      if (!got) reader.wait(batches_.has_changes() ? gather_time : wait);
    }
  }

  void choose_reader() {
    if (batches_.in_transaction() || (windows_ && windows_->reading()) ||
        (walsender_ && Clock::now() < next_look_))
      return;
    next_look_ = Clock::now() + 5s;
    const Lsn position = batches_.position();
    const Lsn end = until_ != no_end ? until_ : std::max(readable_end(control()), position);
    // Each change of reader costs a pass over the log that the slot holds, so a working one is kept for
    // longer.
    const Lsn threshold = walsender_ ? 4 * far_behind : (windows_ && until_ != no_end ? 0 : far_behind);
    if (!windows_allowed_ || end - position <= threshold) {
      windows_.reset();
      if (!walsender_) start_streaming(position);
      return;
    }

    if (walsender_) {
      walsender_.reset();
      advance_slot(control(), object_name(access_.pipeline_id),
                   durable_);  // Also waits until the slot is free.
    }
    if (!windows_) {
      windows_.emplace(access_);
      advanced_ = Clock::now();
    } else if (Clock::now() - advanced_ > 30s) {
      advance_slot(control(), object_name(access_.pipeline_id), durable_);
      advanced_ = Clock::now();
    }
    windows_allowed_ = windows_->start(position, end);
  }

  void start_streaming(Lsn position) {
    try {
      walsender_.emplace(access_, position, until_);
    } catch (const ServerError&) {
      windows_allowed_ = false;
      throw;
    }
  }

  const Lsn until_;
  BatchBuilder batches_;
  Decoder decoder_;
  const LogAccess access_;
  std::optional<Connection> control_;
  std::optional<Walsender> walsender_;
  std::optional<Windows> windows_;
  bool windows_allowed_ = true;
  Lsn durable_ = 0;
  Clock::time_point next_look_;
  Clock::time_point advanced_;
  std::exception_ptr failure_;
};

}  // namespace

std::unique_ptr<ChangeStream> open_stream(const Address& address, const PipelineState& state,
                                          const std::optional<Position>& until, std::size_t part_bytes,
                                          const std::stop_token& stop) {
  return std::make_unique<LogStream>(address, state, until ? parse_lsn(*until) : no_end, part_bytes, stop);
}

}  // namespace varve::postgres
