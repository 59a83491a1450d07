// Stands in for libFuzzer in builds without it: runs the target once on each file that is named.
#include <cstdint>
#include <fstream>
#include <iostream>
#include <span>
#include <vector>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

int main(int count, char** arguments) {
  for (const char* path : std::span(arguments, count).subspan(1)) {
    std::cerr << "Running: " << path << '\n';
    std::ifstream file(path, std::ios::binary);
    if (!file) return 1;
    const std::vector<std::uint8_t> bytes(std::istreambuf_iterator<char>(file), {});
    LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
  }
}
