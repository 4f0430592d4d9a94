#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/channel/socket.h"
#include "cli/live_status.h"
#include "destinations/warehouse/driver.h"

namespace varve::cli::channel {

// A connection to the process that runs a pipeline.
class RunningPipeline {
 public:
  explicit RunningPipeline(Socket socket) : socket_(std::move(socket)) {}

  [[nodiscard]] int pid() const { return socket_.peer_pid(); }
  // These two throw NoAnswer if the process has gone or is frozen.
  [[nodiscard]] LiveStatus status() const;
  // The session can only execute and query.
  std::unique_ptr<warehouse::Session> open_session() &&;

  // Returns once the process has ended.
  void stop() const;
  void ask_to_yield() const;

 private:
  Socket socket_;
};

// Throws if the channel is not this user's.
std::optional<RunningPipeline> running_pipeline(const std::filesystem::path& file,
                                                const std::string& pipeline);
// Those that this user can reach.
std::vector<RunningPipeline> running_pipelines(const std::filesystem::path& file);
std::vector<LiveStatus> live_statuses(const std::filesystem::path& file);

// Asks the pipelines of other processes to let go of the file. Does not wait.
void ask_others_to_yield(const std::filesystem::path& file);

}  // namespace varve::cli::channel
