#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <thread>

#include "cli/channel/folder.h"
#include "cli/live_status.h"
#include "destinations/warehouse/drivers/duckdb_driver.h"

namespace varve::cli::channel {

// What a running pipeline offers. A client's query may outlast the server, so this owns all that it uses.
struct Services {
  std::shared_ptr<warehouse::DuckDbDriver> driver;
  std::function<LiveStatus()> status;
  std::stop_source stop;
};

// Answers other commands, each on a thread of its own.
class Server {
 public:
  // Throws if the pipeline is already running.
  Server(const std::filesystem::path& file, const std::string& pipeline, Services services);
  // Gives clients a moment to finish, then leaves them behind.
  ~Server();
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

 private:
  struct Shared;

  void accept_clients();

  Listener listener_;
  std::shared_ptr<Shared> shared_;
  std::thread acceptor_;
};

}  // namespace varve::cli::channel
