#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <span>
#include <string>
#include <vector>

#include "cli/command_line.h"
#include "config/password.h"

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  for (char* argument : std::span(argv, static_cast<std::size_t>(argc))) {  // These are what `ps` shows.
    for (const auto password : varve::config::find_passwords(argument)) {
      std::ranges::fill_n(argument + (password.data() - argument), std::ssize(password), '*');
    }
  }
  std::signal(SIGPIPE, SIG_IGN);
  // Static destructors must not run under a thread that is still at work on a client's query.
  std::quick_exit(varve::cli::run(arguments));
}
