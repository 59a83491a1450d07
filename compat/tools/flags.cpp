#include "flags.h"

#include <getopt.h>

#include <charconv>
#include <iomanip>
#include <iostream>

#include "armnn/utility/StringUtils.hpp"
#include "armnnSerializer/ISerializer.hpp"
#include "files.h"
#include "terminal.h"
#include "ulna/load.h"

namespace armnn::tools {
namespace {

template <typename T>
T parsed(const std::string& word, const std::string& flag) {
  T value{};
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (error != std::errc() || end != word.data() + word.size())
    throw UsageError(text("--{} cannot be '{}'", flag, word));
  return value;
}

void print_help(const char* program, const char* summary, std::span<const Flag> flags) {
  std::cout << summary << "\n\nUsage: " << program << " [FLAG...]\n\n";
  for (const Flag& flag : flags) {
    const std::string spelling =
        text("  {} --{} {}", flag.letter != 0 ? std::string{'-', flag.letter, ','} : "   ", flag.name,
             flag.value != nullptr ? flag.value : "");
    std::cout << std::left << std::setw(46) << spelling << (flag.has_no_effect ? "No effect: " : "")
              << flag.help << '\n';
  }
}

}  // namespace

Arguments::Arguments(std::span<const Flag> flags, int count, char** words) {
  constexpr int first_code = 256;
  std::string letters = ":";
  std::vector<option> options;
  for (const Flag& flag : flags) {
    if (flag.letter != 0) letters.append(1, flag.letter).append(flag.value != nullptr ? ":" : "");
    options.push_back({flag.name, flag.value != nullptr ? required_argument : optional_argument, nullptr,
                       first_code + static_cast<int>(options.size())});
  }
  options.emplace_back();
  for (int code = 0; (code = getopt_long(count, words, letters.c_str(), options.data(), nullptr)) != -1;) {
    if (code == '?')
      throw UsageError(text("there is no flag {}",
                            optopt != 0 ? std::string{'-', static_cast<char>(optopt)} : words[optind - 1]));
    if (code == ':') throw UsageError(text("{} needs a value", words[optind - 1]));
    const Flag& flag =
        code >= first_code ? flags[code - first_code] : *std::ranges::find(flags, code, &Flag::letter);
    const std::string value = optarg != nullptr ? optarg : "true";
    if (flag.value == nullptr && (value == "false" || value == "0")) continue;
    if (flag.value == nullptr && value != "true" && value != "1")
      throw UsageError(text("--{} cannot be '{}'", flag.name, value));
    if (flag.has_no_effect) warn_of_no_effect(text("--{}", flag.name), flag.help);
    values_[flag.name].push_back(value);
  }
  if (optind < count)
    throw UsageError(text("'{}' belongs to no flag; join a flag's values with commas", words[optind]));
}

std::string Arguments::required(const std::string& name) const {
  if (!has(name)) throw UsageError(text("--{} is required", name));
  return last(name);
}

std::vector<std::string> Arguments::list(const std::string& name, const char* separators) const {
  std::vector<std::string> items;
  for (const std::string& value : has(name) ? values_.at(name) : std::vector<std::string>()) {
    for (std::string& item : stringUtils::StringTokenizer(value, separators))
      items.push_back(stringUtils::StringTrim(item));
  }
  return items;
}

double Arguments::number(const std::string& name, double otherwise) const {
  return has(name) ? parsed<double>(last(name), name) : otherwise;
}
unsigned Arguments::count(const std::string& name, unsigned otherwise) const {
  return has(name) ? parsed<unsigned>(last(name), name) : otherwise;
}

INetworkPtr read_model(const Arguments& arguments) {
  const std::string path = arguments.required("model-path");
  const std::vector<std::string> lists = arguments.list("input-tensor-shape", ":");
  std::vector<std::string> names = arguments.list("input-name");
  if (names.empty() && !lists.empty()) {
    for (const ulna::Port& port : ulna::load(path).inputs()) names.push_back(port.name);
  }
  if (!lists.empty() && lists.size() != names.size())
    throw UsageError(text("there are {} inputs, but {} shapes", names.size(), lists.size()));
  std::map<std::string, TensorShape> shapes;
  for (std::size_t i = 0; i < lists.size(); ++i) {
    std::vector<unsigned> sizes;
    for (const std::string& size : stringUtils::StringTokenizer(lists[i], ", "))
      sizes.push_back(parsed<unsigned>(size, "input-tensor-shape"));
    shapes[names[i]] = TensorShape(sizes.size(), sizes.data());
  }
  return parse_model(path, shapes);
}

void write_armnn(const INetwork& network, const std::string& path) {
  armnnSerializer::ISerializer serializer;
  serializer.Serialize(network);
  std::ostringstream content;
  serializer.SaveSerializedToStream(content);
  ulna::cli::write_file(path, content.view());
}

UlnaBindings chosen(const UlnaBindings& all, const std::vector<std::string>& names) {
  UlnaBindings some{names, {}};
  for (const std::string& name : names) some.points.push_back(all.find(name));
  return names.empty() ? all : some;
}

int run_tool(const char* summary, std::span<const Flag> flags, int count, char** words,
             void (*work)(const Arguments&)) noexcept {
  try {
    const Arguments arguments(flags, count, words);
    count == 1 || arguments.has("help") ? print_help(words[0], summary, flags) : work(arguments);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "Error: " << ulna::cli::printable_lines(error.what()) << '\n';
    return dynamic_cast<const UsageError*>(&error) != nullptr ? 2 : 1;
  }
}

}  // namespace armnn::tools
