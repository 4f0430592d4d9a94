#include <cerrno>
#include <format>
#include <fstream>

#include "cli/commands/commands.h"
#include "cli/output.h"
#include "config/password.h"

namespace varve::cli {

void run_init(const std::vector<std::string>& locations) {
  constexpr const char* name = "varve.yaml";
  const auto text = config::starter_file(locations);
  std::ofstream file(name, std::ios::noreplace);
  if (!file && errno == EEXIST) {
    throw Error(ErrorKind::needs_user, std::format("{} already exists", name),
                "Edit it, or move it away first.");
  }
  if (!(file << text << std::flush)) {
    throw Error(ErrorKind::needs_user,
                std::format("cannot write {}: {}", name, std::generic_category().message(errno)));
  }
  if (!locations.empty() && !config::find_passwords(locations[0]).empty()) {
    note("the password is not in the file", "Put it, with no percent-encoding, in the variable PG_PASSWORD.");
  }
  print(std::format("Wrote {0}. Edit it, then run: varve check {0}\n", name));
}

}  // namespace varve::cli
