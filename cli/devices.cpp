#include "commands.h"
#include "terminal.h"

namespace ulna::cli {

DevicesResult devices(const Arguments& arguments) {
  DevicesResult result{unstable::backends(), unstable::threads_for({}), {}};
  if (arguments.limits) result.limits = unstable::measure_limits();
  return result;
}

void print_text(const DevicesResult& result) {
  Table table("<<");
  for (const unstable::BackendReport& backend : result.backends) {
    table.add({backend.name, backend.description});
    for (const std::string& variant : backend.variants) {
      table.add({"", fmt::format("  {}{}", variant, variant == backend.chosen_variant ? " (in use)" : "")});
    }
  }
  table.add({"threads", std::to_string(result.threads)});
  if (result.limits) {
    table.add({"fp32 limit", format_count(result.limits->fp32_operations_per_second) + "op/s for each core"});
    table.add({"int8 limit", format_count(result.limits->int8_operations_per_second) + "op/s for each core"});
    table.add({"bandwidth", format_bytes(result.limits->bytes_per_second) + "/s for each core"});
  }
  table.print();
}

}  // namespace ulna::cli
