#include "ulna/unstable/convert.h"

#include "commands.h"
#include "files.h"
#include "terminal.h"

namespace ulna::cli {

ConvertResult convert(const Arguments& arguments) {
  const std::string content = unstable::convert(load(arguments.model, arguments.load),
                                                arguments.converted.extension().string(), arguments.shapes);
  write_file(arguments.converted, content);
  return {arguments.converted, content.size()};
}

void print_text(const ConvertResult& result) {
  fmt::print("Wrote {} ({})\n", printable(result.file.string()),
             format_bytes(static_cast<double>(result.bytes)));
}

}  // namespace ulna::cli
