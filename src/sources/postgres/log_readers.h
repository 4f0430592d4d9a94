#pragma once

#include <chrono>
#include <cstdint>
#include <stop_token>
#include <string>

#include "sources/postgres/connection.h"
#include "sources/postgres/pgoutput.h"

// The two ways to fetch pgoutput's messages.
namespace varve::postgres {

struct LogAccess {
  Address address;
  std::string pipeline_id;
  std::string publication;
  bool binary = true;
  std::stop_token stop;
};

// The replication protocol: the least delay, but the server makes a system call for every message.
class Walsender {
 public:
  Walsender(const LogAccess& access, Lsn from, Lsn until);

  [[nodiscard]] static bool reading() { return true; }
  // Passes on one message, if the server has sent one.
  bool read(Decoder& decoder, BatchBuilder& batches);
  void wait(Duration longest);
  void acknowledge(Lsn durable);

 private:
  void send_status(Lsn flushed);

  Connection connection_;
  const Lsn until_;
  Lsn received_ = 0;
  Lsn confirmed_ = 0;
  std::chrono::steady_clock::time_point last_status_;
};

// Stretches of the log through COPY, which packs messages together and is several times as fast. Reading
// consumes the slot, so it reads a temporary copy, which ends with this object.
class Windows {
 public:
  explicit Windows(const LogAccess& access);

  [[nodiscard]] bool reading() const { return reading_; }
  void start(Lsn end);
  bool read(Decoder& decoder, BatchBuilder& batches);
  void wait(Duration longest) { connection_.wait(longest); }

 private:
  const LogAccess& access_;
  Connection connection_;
  std::string slot_;
  Lsn end_ = 0;
  bool reading_ = false;
};

}  // namespace varve::postgres
