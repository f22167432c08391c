#include "command.hpp"

int main(int argc, char** argv) {
  return lungo::tool::run_command({argv + 1, argv + argc});
}
